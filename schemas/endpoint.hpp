#pragma once

#include "schemas/field.hpp"

namespace troupe {

/// A TCP address, written HOST:PORT or [IPv6]:PORT.
struct endpoint {
  /// Throws a refusal.
  static endpoint parse(std::string_view text);
  static endpoint read(const field& given);

  bool is_loopback() const;
  /// Whether it stands for all of a machine's addresses.
  bool is_wildcard() const { return host == "0.0.0.0" || host == "::"; }
  std::string text() const;
  bool operator==(const endpoint&) const = default;

  std::string host;
  std::uint16_t port = 0; ///< For a listener, 0 takes any free port.
};

} // namespace troupe
