#pragma once

#include "tests/support/test_node.hpp"
#include "tests/support/web_sink.hpp"

namespace troupe::testing {

inline std::string token_of(std::string_view service) { return fmt::format("{}-0123456789abcdef", service); }

/// An entry of `services`. `rest` is its other keys.
inline std::string service(std::string_view name, std::string_view rest) {
  return fmt::format("  - {{name: '{}', token: '{}', {}}}\n", name, token_of(name), rest);
}

/// Starts the list of services.
inline const std::string admin_service = "services:\n" + service("admin", "allow: ['*']");

inline http_headers bearer(std::string_view service) { return {{"Authorization", "Bearer " + token_of(service)}}; }

/// A node that has an HTTP port too.
class web_node : public test_node {
public:
  explicit web_node(std::string_view definitions) : test_node{"", false} {
    write_config(definitions);
    start();
  }

  void write_config(std::string_view definitions) const {
    write_file(path("cluster.yaml"),
               fmt::format("nodes: [{{name: a, client: '{}', http: '127.0.0.1:{}', data: data}}]\n{}\n",
                           address().text(), port, definitions));
  }

  /// Has later calls come from that service.
  web_node& as(std::string_view service) {
    ask("auth", fmt::format("{{token: '{}'}}", token_of(service)));
    return *this;
  }

  outcome apply(std::string_view definitions) const {
    write_config(definitions);
    return run({"apply", "--token", token_of("admin"), path("cluster.yaml")});
  }

  const std::uint16_t port = free_port();
};

} // namespace troupe::testing
