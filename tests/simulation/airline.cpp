#include "tests/simulation/airline.hpp"

#include "actors/terminal/messages.hpp"
#include "tests/support/fake_host.hpp"

namespace troupe::simulation {

std::string key_like(std::string_view start, std::size_t shard) {
  for (int attempt = 0;; ++attempt)
    if (std::string key = fmt::format("{}{}", start, attempt); shard_of(key) == shard_at(shard))
      return key;
}

const address& airline::terminal() {
  static const address name{terminal_kind_id, key_like("T", 0)};
  return name;
}

const definitions& airline::defs() {
  static const definitions made = testing::definitions_of(fmt::format(
      "hosts: {{h: {{driver: line, address: 'host:1', timeout: 300ms, login: {{send: SI}}, reset: {{send: IG}}}}}}\n"
      "terminals: [{{terminal_no: {}, agent_id: A, host: h, limits: [{{commands: 8, per: 1s}}, {{commands: 20, per: "
      "3s}}]}}]",
      terminal().key));
  return made;
}

void airline::take(link& from, const std::string& command, instant now) {
  if (from.era < newest_login_)
    report("a node sent a host command for a terminal that it had lost");
  newest_login_ = from.era;
  arrivals_.push_back(now);
  for (const auto& [commands, per] : {std::pair{8UL, 1s}, {20UL, 3s}})
    if (arrivals_.size() > commands && now - arrivals_[arrivals_.size() - 1 - commands] < per)
      report("the host saw a quota exceeded");
  if (command.starts_with("OPEN") && !std::exchange(from.work_area, command).empty())
    report("a holder found the work area in use");
  if (command.starts_with("OPEN"))
    forbid(command);
  if (command == "IG")
    from.work_area.clear();
}

void airline::forbid(const std::string& command) {
  if (!seen_.insert(command).second)
    report("a command reached the host twice, or although its caller was told that it had not");
}

} // namespace troupe::simulation
