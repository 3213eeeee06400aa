#include "schemas/host.hpp"

#include "schemas/text.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace troupe {
namespace {

std::optional<pattern> read_pattern(const field& given) { return given ? std::optional{pattern{given}} : std::nullopt; }

host_step read_step(const field& given, std::initializer_list<std::string_view> keys) {
  given.allow(keys);
  const field send = given["send"];
  host_step step{send.text(), read_pattern(given["expect"]), read_pattern(given["denied"]),
                 read_pattern(given["retry"])};
  if (step.send.find_first_of("\r\n") != std::string::npos)
    send.fail("has a line break; the line driver sends one line a step");
  // A misspelt placeholder would be sent as it is, and could lock the account.
  static const RE2 placeholder{R"(\{(\w+)\})"};
  constexpr std::array<std::string_view, 3> known{"terminal_no", "agent_id", "password"};
  re2::StringPiece rest{step.send};
  for (std::string name; RE2::FindAndConsume(&rest, placeholder, &name);)
    if (std::find(known.begin(), known.end(), name) == known.end())
      send.fail(unknown("placeholder", name, known));
  return step;
}

} // namespace

pattern::pattern(const field& given) : compiled_{std::make_shared<const RE2>(given.text(), RE2::Quiet)} {
  if (!compiled_->ok())
    given.fail(fmt::format("not a valid regular expression: {}", printable(compiled_->error())));
}

bool pattern::found_in(std::string_view text) const { return RE2::PartialMatch(text, *compiled_); }

host_definition host_definition::read(const field& given) {
  given.allow({"driver", "address", "timeout", "login", "reset", "logout", "keepalive"});
  host_definition made;
  constexpr std::array<std::string_view, 1> drivers{"line"};
  made.driver = static_cast<protocol>(given["driver"].choice("driver", drivers));
  made.address = endpoint::read(given["address"]);
  if (const field timeout = given["timeout"])
    made.timeout = timeout.length(1ms, longest_timeout);
  for (const field& step : given["login"].one_or_many())
    made.login.push_back(read_step(step, {"send", "expect", "denied", "retry"}));

  const field reset = given["reset"];
  if (!reset)
    reset.fail("is required: the command that clears the work area, such as {send: IG, expect: \"^OK\"}, or none");
  if (reset.content().text() != "none")
    made.reset = read_step(reset, {"send", "expect"});
  if (const field logout = given["logout"])
    made.logout = read_step(logout, {"send"});
  if (const field keepalive = given["keepalive"]) {
    made.keepalive = read_step(keepalive, {"send", "expect", "every"});
    made.keepalive_every = keepalive["every"].length(10ms);
  }
  return made;
}

} // namespace troupe
