#pragma once

#include "schemas/endpoint.hpp"

namespace troupe {

/// How to know the other end of a TLS connection.
struct tls_settings {
  /// Takes `true`, `false` or a map. `host` is the name to expect, unless it gives another.
  static std::optional<tls_settings> read(const field& given, const std::string& host);

  std::string name;
  std::string ca = {};                        ///< A PEM file. Without one, the system's authorities are trusted.
  std::vector<std::string> fingerprints = {}; ///< SHA-256, as bytes. With any, they alone decide.
};

/// PEM files: the authority that a node trusts, and the certificate and key by which it is known.
struct tls_identity {
  auto operator<=>(const tls_identity&) const = default;

  std::string ca;
  std::string cert;
  std::string key;
};

/// The local address to connect from, by node. The empty name stands for any other node.
using source_addresses = std::map<std::string, std::string, std::less<>>;

source_addresses read_sources(const field& given);

/// Where an entity's link goes, and from where.
struct link_target {
  endpoint address;
  std::optional<tls_settings> tls = {};
  source_addresses sources = {};
  std::vector<std::string> nodes = {}; ///< If there are any, it must leave from one of them.
};

} // namespace troupe
