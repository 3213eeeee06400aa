#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace troupe {

/// What the cluster file gives as `cluster.secret` and `cluster.old_secret`.
struct secrets {
  std::string current = {};
  std::optional<std::string> old = {};
};

/// AES-256-GCM, with a key that follows from a secret and a salt. Safe from any thread.
class cipher {
public:
  /// Draws a new salt.
  explicit cipher(std::string_view secret);
  /// The cipher that gave `lock`, if it was made from one of the secrets or from none.
  static std::optional<cipher> unlock(std::string_view lock, const secrets& known);
  /// As `unlock`, but throws a refusal that says what to do about `subject`.
  static cipher require(std::string_view lock, const secrets& known, std::string_view subject);

  /// The salt, and a proof of the key. It is stored beside what is encrypted.
  const std::string& lock() const { return lock_; }
  /// Whether it was made from another secret than the current one.
  bool is_outdated() const { return is_outdated_; }

  /// Only the same `label` decrypts it again.
  std::string encrypt(std::string_view label, std::string_view plain) const;
  /// Throws `damage`.
  std::string decrypt(std::string_view label, std::string_view encrypted) const;

private:
  cipher(std::string_view secret, std::string salt);
  std::optional<std::string> try_decrypt(std::string_view label, std::string_view encrypted) const;

  std::array<unsigned char, 32> key_{};
  std::string lock_;
  bool is_outdated_ = false;
};

} // namespace troupe
