#include "schemas/terminal.hpp"

#include "schemas/text.hpp"

#include <re2/re2.h>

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

std::string read_sign_in(const field& given) {
  const std::string text = on_one_line(given, given.id());
  const bool is_whole_command = text.size() > 2 && same_ignoring_case(text.substr(0, 2), "SI");
  return is_whole_command ? text : "SI:" + text;
}

} // namespace

std::int64_t read_percent(const field& given, std::int64_t fallback) {
  int percent = 0;
  if (given && (!RE2::FullMatch(given.text(), R"((\d\d?) ?%)", &percent)))
    given.fail("expected a whole share from 0% to 99%");
  return given ? percent : fallback;
}

std::vector<quota_limit> quota_limit::read_all(const field& given) {
  constexpr std::size_t most_limits = 16;
  std::vector<quota_limit> limits;
  for (const field& entry : given.one_or_many()) {
    const quota_limit limit = read_limit(entry);
    if (std::any_of(limits.begin(), limits.end(),
                    [&](const quota_limit& other) { return other.per == limit.per && other.window == limit.window; }))
      entry.fail("there is a limit for this period already");
    if (limits.size() == most_limits)
      entry.fail(fmt::format("there may be at most {} limits", most_limits));
    limits.push_back(limit);
  }
  return limits;
}

terminal_definition terminal_definition::read(const field& given) {
  given.allow(keys);
  terminal_definition made;
  made.terminal_no = on_one_line(given["terminal_no"], given["terminal_no"].id());
  made.agent_id = on_one_line(given["agent_id"], given["agent_id"].id());
  made.host = given["host"].id();
  made.account = given["account"] ? on_one_line(given["account"], given["account"].id()) : made.terminal_no;
  if (const field password = given["password"])
    made.password = on_one_line(password, password.id());
  if (const field sign_in = given["sign_in"]; sign_in && !sign_in.is_none())
    made.sign_in = read_sign_in(sign_in);
  made.limits = quota_limit::read_all(given["limits"]);
  made.tags = given["tags"].ids();
  made.nodes = given["nodes"].ids();
  made.sources = read_sources(given["source"]);
  return made;
}

pool_settings pool_settings::read(const field& given, pool_settings base) {
  given.allow({"reserve", "max_hold"});
  const field reserve = given["reserve"];
  reserve.allow({"terminals", "quota"});
  return {read_percent(reserve["terminals"], base.reserved_terminals),
          read_percent(reserve["quota"], base.reserved_quota),
          given["max_hold"] ? given["max_hold"].length(1ms, 24h) : base.max_hold};
}

} // namespace troupe
