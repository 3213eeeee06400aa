#include "runtime/net/tls.hpp"

#include "schemas/limits.hpp"
#include "schemas/text.hpp"
#include <absl/strings/escaping.h>
#include <filesystem>
#include <mutex>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

namespace troupe {
namespace {

std::string last_tls_problem() {
  const char* reason = ERR_reason_error_string(ERR_get_error());
  ERR_clear_error();
  return reason == nullptr ? "the connection was closed" : reason;
}

/// Null if the file cannot be used. Loading authorities takes milliseconds, so it is done once for
/// each version of a file.
std::shared_ptr<SSL_CTX> context_for(const std::string& ca) {
  static std::mutex mutex;
  static std::map<std::string, std::pair<std::filesystem::file_time_type, std::shared_ptr<SSL_CTX>>> loaded;
  std::error_code ignored;
  const auto written = std::filesystem::last_write_time(ca, ignored);
  const std::lock_guard lock{mutex};
  auto& [version, context] = loaded[ca];
  if (context && version == written)
    return context;
  version = written;
  context = {SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  if ((ca.empty() ? SSL_CTX_set_default_verify_paths(context.get())
                  : SSL_CTX_load_verify_file(context.get(), ca.c_str())) != 1)
    context.reset();
  return context;
}

class tls_layer final : public stream, public stream_handler, public std::enable_shared_from_this<tls_layer> {
public:
  tls_layer(tls_settings settings, std::shared_ptr<stream_handler> handler)
      : settings_{std::move(settings)}, handler_{std::move(handler)} {}

  void attach(std::shared_ptr<stream> below) {
    const std::lock_guard lock{mutex_};
    below_ = std::move(below);
  }

  void write(std::initializer_list<std::string_view> pieces) override {
    const std::lock_guard lock{mutex_};
    if (!is_open_)
      return;
    for (const std::string_view piece : pieces)
      SSL_write(session_.get(), piece.data(), static_cast<int>(piece.size()));
    send_records();
  }
  std::size_t unsent() const override { return below()->unsent(); }
  std::string local_address() const override { return below()->local_address(); }
  void resume() override { below()->resume(); }
  void finish() override { below()->finish(); }
  void abort() override { below()->abort(); }

  void on_open(std::shared_ptr<stream> opened) override {
    attach(std::move(opened));
    const std::lock_guard lock{mutex_};
    const auto context = context_for(settings_.ca);
    if (!context)
      return give_up(fmt::format("cannot use the authorities in {}: {}", in_quotes(settings_.ca), last_tls_problem()));
    session_.reset(SSL_new(context.get()));
    SSL_set_bio(session_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_verify(session_.get(), settings_.fingerprints.empty() ? SSL_VERIFY_PEER : SSL_VERIFY_NONE, nullptr);
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session_.get()), settings_.name.c_str()) != 1) {
      SSL_set1_host(session_.get(), settings_.name.c_str());
      SSL_set_tlsext_host_name(session_.get(), settings_.name.c_str());
    }
    SSL_set_connect_state(session_.get());
    shake_hands();
  }

  std::size_t on_data(std::string_view bytes) override {
    std::unique_lock lock{mutex_};
    if (!failure_.empty())
      return bytes.size();
    BIO_write(SSL_get_rbio(session_.get()), bytes.data(), static_cast<int>(bytes.size()));
    const bool has_opened = !is_open_ && shake_hands();
    const std::string plain = is_open_ ? read_plain() : "";
    lock.unlock();
    if (has_opened)
      handler_->on_open(shared_from_this());
    if (!plain.empty())
      handler_->on_data(plain);
    return bytes.size();
  }

  bool wants_input() const override { return handler_->wants_input(); }
  void on_end(bool all_read) override { handler_->on_end(all_read); }
  void on_close(const std::string& reason) override { handler_->on_close(failure_.empty() ? reason : failure_); }

private:
  std::shared_ptr<stream> below() const {
    const std::lock_guard lock{mutex_};
    return below_;
  }

  // The rest require the lock.
  void give_up(std::string reason) {
    failure_ = "TLS: " + std::move(reason);
    is_open_ = false;
    below_->abort();
  }

  void send_records() {
    BIO* out = SSL_get_wbio(session_.get());
    char* bytes = nullptr;
    if (const long size = BIO_get_mem_data(out, &bytes); size > 0)
      below_->write({{bytes, static_cast<std::size_t>(size)}});
    BIO_reset(out);
  }

  /// Returns whether the link has opened.
  bool shake_hands() {
    ERR_clear_error();
    const int status = SSL_do_handshake(session_.get());
    const long verdict = SSL_get_verify_result(session_.get());
    if (status != 1 && SSL_get_error(session_.get(), status) != SSL_ERROR_WANT_READ)
      give_up(verdict != X509_V_OK && settings_.fingerprints.empty()
                  ? fmt::format("its certificate is not trusted: {}", X509_verify_cert_error_string(verdict))
                  : last_tls_problem());
    else if (status == 1 && !settings_.fingerprints.empty())
      check_fingerprint();
    send_records();
    return is_open_ = status == 1 && failure_.empty();
  }

  void check_fingerprint() {
    std::string digest(SHA256_DIGEST_LENGTH, '\0');
    if (const X509* certificate = SSL_get0_peer_certificate(session_.get()))
      X509_digest(certificate, EVP_sha256(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
    if (std::find(settings_.fingerprints.begin(), settings_.fingerprints.end(), digest) == settings_.fingerprints.end())
      give_up(fmt::format("its certificate has another fingerprint: {}", absl::BytesToHexString(digest)));
  }

  std::string read_plain() {
    thread_local std::array<char, 16 * kib> piece;
    std::string plain;
    int got = 0;
    ERR_clear_error();
    while ((got = SSL_read(session_.get(), piece.data(), piece.size())) > 0)
      plain.append(piece.data(), static_cast<std::size_t>(got));
    if (SSL_get_error(session_.get(), got) == SSL_ERROR_WANT_READ)
      send_records();
    else
      give_up(last_tls_problem());
    return plain;
  }

  tls_settings settings_;
  std::shared_ptr<stream_handler> handler_;
  std::string failure_;      ///< For the network's thread.
  mutable std::mutex mutex_; ///< Guards what follows.
  std::shared_ptr<stream> below_;
  std::unique_ptr<SSL, void (*)(SSL*)> session_{nullptr, SSL_free};
  bool is_open_ = false;
};

} // namespace

std::shared_ptr<stream> dial_with_tls(const tls_settings& settings, const dialler& dial,
                                      std::shared_ptr<stream_handler> handler) {
  auto layer = std::make_shared<tls_layer>(settings, std::move(handler));
  layer->attach(dial(layer));
  return layer;
}

} // namespace troupe
