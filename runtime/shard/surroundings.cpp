#include "runtime/shard/surroundings.hpp"

#include "schemas/seal.hpp"

namespace troupe {

const kind& surroundings::kind_of(kind_id id) const {
  for (const kind& each : kinds)
    if (each.id == id)
      return each;
  throw damage{fmt::format("the store holds a kind of actor, {}, that this release lacks", static_cast<int>(id))};
}

std::string surroundings::alarm_of(kind_id id, std::string_view state) const {
  const auto read = kind_of(id).alarm;
  const auto due = read != nullptr && !state.empty() ? read(state) : std::nullopt;
  return due ? pack(*due) : std::string{};
}

std::string surroundings::describe(const address& name) const {
  return fmt::format("{} {}", kind_of(name.kind).name, in_quotes(name.key));
}

} // namespace troupe
