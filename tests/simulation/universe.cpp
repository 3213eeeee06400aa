#include "tests/simulation/universe.hpp"

namespace troupe::simulation {

namespace {

std::optional<std::string> first_breach;

} // namespace

void report(std::string_view breach) { first_breach = first_breach.value_or(std::string{breach}); }

bool disk::holds(const address& name, const std::string& item) const {
  const auto saved = snapshots.find(name);
  return (saved != snapshots.end() && std::ranges::count(saved->second.items, item) > 0) ||
         std::any_of(journal.rbegin(), journal.rend(),
                     [&](const std::string& record) { return record.find(item) != std::string::npos; });
}

void universe::after(duration delay, std::function<void()> action) {
  events_.push({now + delay, ++scheduled_, std::move(action)});
}

void universe::run_until(instant end) {
  while (!events_.empty() && events_.top().time <= end) {
    now = events_.top().time;
    const std::function<void()> action = std::move(events_.top().action);
    events_.pop();
    action();
    if (first_breach)
      throw violation{*std::exchange(first_breach, std::nullopt)};
  }
  now = end;
}

void universe::trace(const std::function<std::string()>& line) const {
  static const bool is_wanted = std::getenv("TRACE") != nullptr;
  if (is_wanted)
    fmt::print("{:6} {}\n", (now - instant{1h}) / 1ms, line());
}

std::string describe(const cluster_state& state) {
  std::string text = fmt::format("index {}, layout {};", state.index, state.layout);
  for (const cluster_member& member : state.members)
    text += fmt::format(" {}/{:b}", member.name, member.flags);
  for (const shard_record& record : state.shards) {
    text += fmt::format(" {}:", static_cast<std::uint32_t>(record.era));
    for (const node_id id : record.copies)
      text += state.name_of(id);
  }
  return text;
}

machine* universe::find(std::string_view name) {
  const auto found = std::ranges::find(machines, name, &machine::name);
  return found == machines.end() ? nullptr : &*found;
}

} // namespace troupe::simulation
