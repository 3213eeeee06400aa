#include "schemas/retention.hpp"

#include <algorithm>

namespace troupe {
namespace {

retention::length read_kept(const field& given) {
  return given.content().text() == "forever" ? retention::length{} : given.length(1s);
}

bool is_less(retention::length left, retention::length right) { return left && (!right || *left < *right); }

} // namespace

retention retention::read(const field& given) {
  constexpr std::size_t most_actions = 100;
  if (!given.content().is_map())
    return {read_kept(given)};
  if (given.content().size() > most_actions)
    given.fail(fmt::format("names more than {} actions", most_actions));
  retention made;
  for (const auto& [action, kept] : given.members())
    (action == "*" ? made.usual : made.by_action[action]) = read_kept(kept);
  return made;
}

retention::length retention::of(std::string_view action) const {
  const auto found = by_action.find(action);
  return found == by_action.end() ? usual : found->second;
}

retention::length retention::shortest(std::span<const std::string> actions) const {
  length least = actions.empty() ? usual : length{};
  for (const std::string& action : actions)
    least = std::min(least, of(action), is_less);
  if (actions.empty())
    for (const auto& each : by_action)
      least = std::min(least, each.second, is_less);
  return least;
}

bool retention::is_shorter_than(const retention& other) const {
  const auto is_cut = [&](const auto& each) { return is_less(of(each.first), other.of(each.first)); };
  return is_less(usual, other.usual) || std::ranges::any_of(by_action, is_cut) ||
         std::ranges::any_of(other.by_action, is_cut);
}

} // namespace troupe
