#include "schemas/endpoint.hpp"

#include "schemas/text.hpp"

#include <arpa/inet.h>

#include <charconv>

namespace troupe {

endpoint endpoint::parse(std::string_view text) {
  text = trim(text);
  const std::size_t colon = text.rfind(':');
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed)
    host = host.substr(1, host.size() - 2);
  endpoint made{std::string{host}, 0};
  const std::string_view port = text.substr(colon + 1);
  const auto [end, failure] = std::from_chars(port.begin(), port.end(), made.port);
  if (colon == std::string_view::npos || host.empty() || failure != std::errc{} || end != port.end() ||
      host.find_first_of(bracketed ? "/ " : "/ :") != std::string_view::npos)
    refuse("{} is not an address: write HOST:PORT, such as 127.0.0.1:7400", in_quotes(text));
  return made;
}

endpoint endpoint::read(const field& given) {
  const std::string text = given.text();
  try {
    return parse(text);
  } catch (const refusal& problem) {
    given.fail(problem.what());
  }
}

bool endpoint::is_loopback() const {
  in_addr v4{};
  if (inet_pton(AF_INET, host.c_str(), &v4) == 1)
    return ntohl(v4.s_addr) >> 24U == IN_LOOPBACKNET;
  return host == "::1" || host == "localhost";
}

std::string endpoint::text() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

} // namespace troupe
