#include "runtime/net/tls_channel.hpp"

#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <absl/strings/escaping.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <filesystem>
#include <mutex>

namespace troupe {
namespace {

std::string last_tls_problem() {
  const unsigned long code = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code))
    return std::generic_category().message(ERR_GET_REASON(code));
  const char* reason = ERR_reason_error_string(code);
  return reason == nullptr ? "the connection was closed" : reason;
}

std::shared_ptr<SSL_CTX> load_context(const tls_identity& own) {
  std::shared_ptr<SSL_CTX> made{SSL_CTX_new(TLS_method()), SSL_CTX_free};
  SSL_CTX* context = made.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  // Or else a key with a passphrase would be asked for at the terminal.
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  const auto require = [](int status, std::string_view what, const std::string& file) {
    if (status != 1)
      refuse(error_code::denied, "cannot use the {} in {}: {}", what, printable(file), last_tls_problem());
  };
  ERR_clear_error();
  require(own.ca.empty() ? SSL_CTX_set_default_verify_paths(context)
                         : SSL_CTX_load_verify_file(context, own.ca.c_str()),
          "authorities", own.ca);
  if (own.cert.empty())
    return made;
  require(SSL_CTX_use_certificate_chain_file(context, own.cert.c_str()), "certificate", own.cert);
  require(SSL_CTX_use_PrivateKey_file(context, own.key.c_str(), SSL_FILETYPE_PEM), "key", own.key);
  require(SSL_CTX_check_private_key(context), "key", own.key);
  return made;
}

tls_identity trusting(tls_identity own, const std::string& ca) {
  own.ca = ca;
  return own;
}

} // namespace

std::shared_ptr<SSL_CTX> tls_context(const tls_identity& own) {
  using version = std::array<std::filesystem::file_time_type, 3>;
  static std::mutex mutex;
  static std::map<tls_identity, std::pair<version, std::shared_ptr<SSL_CTX>>> loaded;
  std::error_code ignored;
  const version written{std::filesystem::last_write_time(own.ca, ignored),
                        std::filesystem::last_write_time(own.cert, ignored),
                        std::filesystem::last_write_time(own.key, ignored)};
  const std::lock_guard lock{mutex};
  auto& [known, context] = loaded[own];
  if (context && known == written)
    return context;
  try {
    context = load_context(own);
    known = written;
  } catch (const refusal&) {
    // A certificate and its key cannot be replaced at the same instant.
    if (!context || own.cert.empty())
      throw;
  }
  return context;
}

std::chrono::seconds certificate_left(const tls_identity& own) {
  const auto context = tls_context(own);
  int days = 0;
  int seconds = 0;
  ASN1_TIME_diff(&days, &seconds, nullptr, X509_get0_notAfter(SSL_CTX_get0_certificate(context.get())));
  return 24h * days + 1s * seconds;
}

tls_channel::tls_channel(const std::shared_ptr<SSL_CTX>& context) : session_{SSL_new(context.get()), SSL_free} {
  SSL_set_bio(session_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
}

tls_channel::tls_channel(const tls_settings& other, tls_identity own)
    : tls_channel{tls_context(trusting(std::move(own), other.ca))} {
  fingerprints_ = other.fingerprints;
  SSL_set_verify(session_.get(), fingerprints_.empty() ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
  if (!other.name.empty() && X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session_.get()), other.name.c_str()) != 1) {
    SSL_set1_host(session_.get(), other.name.c_str());
    SSL_set_tlsext_host_name(session_.get(), other.name.c_str());
  }
  SSL_set_connect_state(session_.get());
  shake_hands();
}

tls_channel::tls_channel(const tls_identity& own, bool is_mutual) : tls_channel{tls_context(own)} {
  SSL_set_verify(session_.get(), is_mutual ? SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT : SSL_VERIFY_NONE,
                 nullptr);
  SSL_set_accept_state(session_.get());
}

std::optional<std::string> tls_channel::shake_hands() {
  ERR_clear_error();
  if (const int status = SSL_do_handshake(session_.get()); status != 1) {
    if (SSL_get_error(session_.get(), status) == SSL_ERROR_WANT_READ)
      return std::nullopt;
    const long verdict = SSL_get_verify_result(session_.get());
    return verdict != X509_V_OK && fingerprints_.empty()
               ? fmt::format("its certificate is not trusted: {}", X509_verify_cert_error_string(verdict))
               : last_tls_problem();
  }
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  if (const X509* certificate = SSL_get0_peer_certificate(session_.get()))
    X509_digest(certificate, EVP_sha256(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
  if (!fingerprints_.empty() && std::ranges::find(fingerprints_, digest) == fingerprints_.end())
    return fmt::format("its certificate has another fingerprint: {}", absl::BytesToHexString(digest));
  is_open_ = true;
  return std::nullopt;
}

std::optional<std::string> tls_channel::take(std::string_view wire, std::string& plain) {
  // OpenSSL would take a MessagePack request for the start of a long SSL 2 record, and wait for the rest.
  if (constexpr char handshake_record = 0x16; BIO_number_written(SSL_get_rbio(session_.get())) == 0 &&
                                              SSL_is_server(session_.get()) == 1 && !wire.starts_with(handshake_record))
    return "it does not speak TLS";
  BIO_write(SSL_get_rbio(session_.get()), wire.data(), static_cast<int>(wire.size()));
  if (auto failure = is_open_ ? std::nullopt : shake_hands(); !is_open_)
    return failure;
  thread_local std::array<char, 16 * kib> piece;
  int got = 0;
  ERR_clear_error();
  while ((got = SSL_read(session_.get(), piece.data(), piece.size())) > 0)
    plain.append(piece.data(), static_cast<std::size_t>(got));
  const int why = SSL_get_error(session_.get(), got);
  has_ended_ = why == SSL_ERROR_ZERO_RETURN;
  if (has_ended_)
    BIO_reset(SSL_get_rbio(session_.get()));
  return has_ended_ || why == SSL_ERROR_WANT_READ ? std::nullopt : std::optional{last_tls_problem()};
}

void tls_channel::give(std::string_view plain) {
  std::size_t written = 0;
  SSL_write_ex(session_.get(), plain.data(), plain.size(), &written);
}

void tls_channel::drain(std::string& wire) {
  BIO* out = SSL_get_wbio(session_.get());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(out, &bytes);
  if (size <= 0)
    return;
  wire.append(bytes, static_cast<std::size_t>(size));
  // A reset wipes the whole buffer, however large one answer has made it.
  if (std::cmp_greater(size, 16 * kib))
    SSL_set0_wbio(session_.get(), BIO_new(BIO_s_mem()));
  else
    BIO_reset(out);
}

bool tls_channel::peer_is_named(const std::string& name) const {
  X509* certificate = SSL_get0_peer_certificate(session_.get());
  return certificate != nullptr && !name.starts_with('.') &&
         X509_check_host(certificate, name.data(), name.size(),
                         X509_CHECK_FLAG_ALWAYS_CHECK_SUBJECT | X509_CHECK_FLAG_NO_WILDCARDS, nullptr) == 1;
}

} // namespace troupe
