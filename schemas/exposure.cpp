#include "schemas/exposure.hpp"

#include <absl/strings/str_replace.h>

namespace troupe {
namespace {

tls_identity read_identity(const field& given, const std::filesystem::path& folder, const std::string& node) {
  if (given.content().is_map()) {
    given.allow({"ca", "cert", "key"});
    const auto path = [&](std::string_view key) {
      return folder / absl::StrReplaceAll(given[key].text(), {{"{node}", node}});
    };
    return {path("ca"), path("cert"), path("key")};
  }
  if (same_ignoring_case(given.content().text(), "true") || same_ignoring_case(given.content().text(), "false"))
    given.fail("expected the folder for `troupe certs`, such as certs, or {ca, cert, key}");
  if (node.find('/') != std::string::npos || node == "ca")
    given.fail(fmt::format("node {} cannot name files in that folder; give {{ca, cert, key}}", in_quotes(node)));
  const std::filesystem::path home = folder / given.text();
  return {home / "ca.pem", home / (node + ".pem"), home / (node + ".key")};
}

} // namespace

void secure_nodes(cluster_file& made, const field& root) {
  constexpr std::array<std::string_view, 2> risks{"unencrypted", "unauthenticated"};
  std::array<bool, risks.size()> is_accepted{};
  for (const field& each : root["cluster"]["insecure"].one_or_many())
    is_accepted.at(each.choice("risk", risks)) = true;
  const field tls = root["cluster"]["tls"];
  auto node = made.nodes.begin();
  for (const field& given : root["nodes"].items()) {
    if (tls)
      node->tls = read_identity(tls, made.folder, node->name);
    for (const std::string_view door : {"client", "http", "peer"}) {
      if (!given[door] || endpoint::read(given[door]).is_loopback())
        continue;
      const bool needs_services = door != "peer" && !is_accepted[1];
      if (made.secret.empty())
        given[door].fail("is not a loopback address, so cluster.secret is required");
      if (!tls && !is_accepted[0])
        given[door].fail("is not a loopback address, so cluster.tls is required, and `troupe certs` makes its files. "
                         "To do without, add `insecure: [unencrypted]` to cluster");
      if (needs_services && root["services"].items().empty())
        given[door].fail("is not a loopback address, so `services` are required. To let anyone do anything, add "
                         "`insecure: [unauthenticated]` to cluster");
      node->needs_token = node->needs_token || needs_services;
    }
    ++node;
  }
}

} // namespace troupe
