#pragma once

#include "schemas/yaml.hpp"
#include "tests/support/test_node.hpp"

#include <fmt/format.h>

namespace troupe::testing {

/// Gives one answer of a node, or throws.
using asker = std::function<std::string(std::string_view method, const std::string& fields)>;

inline asker asking(const endpoint& node) {
  return [client = std::make_shared<rpc_client>(node, 60s)](std::string_view method, const std::string& fields) {
    return client->call(method, from_yaml(fields));
  };
}

/// Reads and acknowledges until it has that many items and no more are there. Gives the part of each at the path.
inline std::vector<std::string> drain(const endpoint& node, std::string_view stream, std::size_t least,
                                      std::string_view path, std::string_view group = "g") {
  const asker ask = asking(node);
  std::vector<std::string> parts;
  wait_until(fmt::format("{} items in {}", least, stream), [&] {
    const std::string batch =
        ask("stream.read", fmt::format("{{stream: '{}', group: {}, from: beginning, limit: 1000}}", stream, group));
    for (const value item : value{batch}["items"].items())
      parts.push_back(part_of(item, path));
    ask("stream.ack", fmt::format("{{receipt: '{}'}}", value{batch}["receipt"].text()));
    return value{batch}["items"].size() == 0 && parts.size() >= least;
  });
  return parts;
}

inline std::string joined(const std::vector<std::string>& parts) { return fmt::format("{}", fmt::join(parts, " ")); }

} // namespace troupe::testing
