#include "runtime/cli/wiring.hpp"
#include "schemas/json.hpp"

#include <iostream>

namespace troupe {

exit_status run_call(const connection_options& connection, const std::string& method, const std::string& json) {
  // Or else each byte is read by a call of its own.
  std::ios::sync_with_stdio(false);
  const std::string given = json == "-" ? std::string{std::istreambuf_iterator<char>{std::cin}, {}} : json;
  const std::string fields =
      given.empty() ? "" : read_argument(R"(the fields, as in '{"user": "u1"}')", [&] { return from_json(given); });
  const answer outcome = connect_to(connection).ask(method, fields);
  if (outcome) {
    fmt::print("{}\n", to_json(value{*outcome}));
    return exit_status::done;
  }
  const error& failure = outcome.error();
  fmt::print(stderr, "troupe: {}: {}{}\n", name_of(failure.code), printable(failure.message),
             failure.details.empty() ? "" : " " + to_json(value{failure.details}));
  return exit_status::failed;
}

} // namespace troupe
