#pragma once

#include "schemas/link_target.hpp"

#include <memory>

struct ssl_st;
struct ssl_ctx_st;

namespace troupe {

/// Files are loaded again when they change, so a certificate is renewed without a restart. Throws `denied`.
std::shared_ptr<ssl_ctx_st> tls_context(const tls_identity& own);

std::chrono::seconds certificate_left(const tls_identity& own);

/// One end of TLS 1.2 or later, with no I/O.
class tls_channel {
public:
  /// Both throw `denied`. It opens only once the other end has been verified.
  tls_channel(const tls_settings& other, tls_identity own = {});
  /// The end that accepts. With `is_mutual`, the other must show a certificate from the same authority.
  tls_channel(const tls_identity& own, bool is_mutual);

  /// Takes what arrived, and adds its content to `plain`. Returns why the link cannot go on, if it cannot.
  std::optional<std::string> take(std::string_view wire, std::string& plain);
  /// Requires that it is open.
  void give(std::string_view plain);
  /// Adds what must be sent.
  void drain(std::string& wire);

  bool is_open() const { return is_open_; }
  /// The other end has said that it will send no more.
  bool has_ended() const { return has_ended_; }
  /// Whether the other end's certificate has exactly that name.
  bool peer_is_named(const std::string& name) const;

private:
  explicit tls_channel(const std::shared_ptr<ssl_ctx_st>& context);
  std::optional<std::string> shake_hands();

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
  std::vector<std::string> fingerprints_;
  bool is_open_ = false;
  bool has_ended_ = false;
};

} // namespace troupe
