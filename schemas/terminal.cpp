#include "schemas/terminal.hpp"

#include <algorithm>

namespace troupe {
namespace {

quota_limit read_limit(const field& given) {
  given.allow({"commands", "per", "used"});
  constexpr std::int64_t most = 1'000'000'000'000;
  quota_limit made;
  made.commands = given["commands"].whole(1, most);
  const field per = given["per"];
  if (per.content().text() == "day")
    made.per = quota_limit::period::day;
  else if (per.content().text() == "month")
    made.per = quota_limit::period::month;
  else if (!per.content().is_number() && !parse_duration(per.content().text()))
    per.fail("expected day, month, or a duration such as 1s");
  else
    made.window = per.length(1ms, 24h * 366);
  if (const field used = given["used"])
    made.used = used.whole(0, most);
  return made;
}

/// These go into login commands, where a line break would start a second command.
std::string on_one_line(const field& given, std::string text) {
  if (text.find_first_of(std::string_view{"\r\n\0", 3}) != std::string::npos)
    given.fail("has a line break or a NUL in it");
  return text;
}

} // namespace

terminal_definition terminal_definition::read(const field& given) {
  given.allow({"terminal_no", "agent_id", "host", "password", "limits"});
  terminal_definition made;
  made.terminal_no = on_one_line(given["terminal_no"], given["terminal_no"].id());
  made.agent_id = on_one_line(given["agent_id"], given["agent_id"].id());
  made.host = given["host"].id();
  if (const field password = given["password"])
    made.password = on_one_line(password, password.id());
  constexpr std::size_t most_limits = 16;
  for (const field& entry : given["limits"].one_or_many()) {
    const quota_limit limit = read_limit(entry);
    if (std::any_of(made.limits.begin(), made.limits.end(),
                    [&](const quota_limit& other) { return other.per == limit.per && other.window == limit.window; }))
      entry.fail("there is a limit for this period already");
    if (made.limits.size() == most_limits)
      entry.fail(fmt::format("a terminal has at most {} limits", most_limits));
    made.limits.push_back(limit);
  }
  return made;
}

} // namespace troupe
