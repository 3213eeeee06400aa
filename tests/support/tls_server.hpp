#pragma once

#include "runtime/cli/child_process.hpp"
#include "runtime/net/blocking_socket.hpp"

#include <absl/strings/escaping.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <csignal>
#include <thread>

namespace troupe::testing {

/// Serves TLS with a new certificate for `localhost`, on a thread for each connection.
class tls_server {
public:
  /// `serve` must return once its peer has gone.
  explicit tls_server(std::function<void(SSL*)> serve) : serve_{std::move(serve)} {
    X509_gmtime_adj(X509_getm_notBefore(certificate_.get()), -60);
    X509_gmtime_adj(X509_getm_notAfter(certificate_.get()), 3600);
    X509_set_pubkey(certificate_.get(), key_.get());
    X509_NAME* name = X509_get_subject_name(certificate_.get());
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("localhost"), -1, -1,
                               0);
    X509_set_issuer_name(certificate_.get(), name);
    X509_sign(certificate_.get(), key_.get(), EVP_sha256());
    SSL_CTX_use_certificate(context_.get(), certificate_.get());
    SSL_CTX_use_PrivateKey(context_.get(), key_.get());
    std::signal(SIGPIPE, SIG_IGN);
    thread_ = std::jthread{[this] {
      std::vector<std::jthread> sessions;
      while (descriptor link{::accept(door_.get(), nullptr, nullptr)})
        sessions.emplace_back([this, link = std::move(link)] { run(link); });
    }};
  }
  tls_server(const tls_server&) = delete;
  tls_server& operator=(const tls_server&) = delete;
  ~tls_server() { shutdown(door_.get(), SHUT_RDWR); }

  void write_certificate(const std::filesystem::path& file) const {
    const std::unique_ptr<BIO, int (*)(BIO*)> out{BIO_new_file(file.c_str(), "w"), BIO_free};
    PEM_write_bio_X509(out.get(), certificate_.get());
  }
  std::string fingerprint() const {
    std::string digest(32, '\0');
    X509_digest(certificate_.get(), EVP_sha256(), reinterpret_cast<unsigned char*>(digest.data()), nullptr);
    return absl::BytesToHexString(digest);
  }

  endpoint address{"127.0.0.1", free_port()};

private:
  void run(const descriptor& link) {
    const std::unique_ptr<SSL, void (*)(SSL*)> session{SSL_new(context_.get()), SSL_free};
    SSL_set_fd(session.get(), link.get());
    SSL_set_accept_state(session.get());
    serve_(session.get());
  }

  std::function<void(SSL*)> serve_;
  std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key_{EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"),
                                                      EVP_PKEY_free};
  std::unique_ptr<X509, void (*)(X509*)> certificate_{X509_new(), X509_free};
  std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> context_{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  descriptor door_ = blocking_socket::listen(address);
  std::jthread thread_;
};

} // namespace troupe::testing
