#include "schemas/link_target.hpp"

#include <absl/strings/escaping.h>
#include <arpa/inet.h>
#include <re2/re2.h>

namespace troupe {
namespace {

std::string read_fingerprint(const field& given) {
  std::string digits = given.text();
  static const RE2 decoration{R"((?i)^sha-?256( fingerprint)?[:=]|[: ])"};
  static const RE2 form{"[[:xdigit:]]{64}"};
  RE2::GlobalReplace(&digits, decoration, "");
  if (!RE2::FullMatch(digits, form))
    given.fail("expected the 64 hex digits that `openssl x509 -noout -fingerprint -sha256` prints");
  return absl::HexStringToBytes(digits);
}

std::string read_ip(const field& given) {
  std::string text = given.id();
  if (in6_addr bytes{}; inet_pton(AF_INET, text.c_str(), &bytes) != 1 && inet_pton(AF_INET6, text.c_str(), &bytes) != 1)
    given.fail("expected an IP address, with no port");
  return text;
}

} // namespace

std::optional<tls_settings> tls_settings::read(const field& given, const std::string& host) {
  if (!given.content().is_map())
    return given.is_set() ? std::optional{tls_settings{host}} : std::nullopt;
  given.allow({"name", "ca", "fingerprint"});
  tls_settings made{given["name"] ? given["name"].id() : host, given["ca"] ? given["ca"].text() : ""};
  for (const field& each : given["fingerprint"].one_or_many())
    made.fingerprints.push_back(read_fingerprint(each));
  if (!made.fingerprints.empty() && given["ca"])
    given["ca"].fail("has no use beside a fingerprint; give one of the two");
  return made;
}

source_addresses read_sources(const field& given) {
  source_addresses made;
  if (given && !given.content().is_map())
    return {{"", read_ip(given)}};
  for (const auto& [node, address] : given.members())
    made[node] = read_ip(address);
  return made;
}

} // namespace troupe
