#include "schemas/commands.hpp"

#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>

#include <algorithm>

namespace troupe {
namespace {

void check_type(const field& given, field_type type) {
  switch (type) {
  case field_type::id: given.id(); break;
  case field_type::text: given.text(); break;
  case field_type::boolean: given.boolean(); break;
  case field_type::count: given.whole(0, std::numeric_limits<std::int64_t>::max()); break;
  case field_type::duration: given.length(0ms); break;
  case field_type::list: given.list(limits::request_bytes); break;
  case field_type::map:
    if (!given.content().is_map())
      given.fail("expected a map");
    break;
  case field_type::time: // Needs the cluster's time zone, so the command reads it.
  case field_type::ids:
  case field_type::any:
    if (!given)
      given.fail("is required");
  }
}

struct command_table {
  explicit command_table(std::span<const command_spec> more = {}) : all{standard_commands()} {
    all.insert(all.end(), more.begin(), more.end());
    for (const command_spec& each : all)
      if (!places.emplace(each.name, places.size()).second)
        refuse("two commands are named {}", each.name);
  }

  std::vector<command_spec> all;
  absl::flat_hash_map<std::string_view, std::size_t> places;
};

/// Only the first call's offer is taken, since references into the table are kept for good.
const command_table& fixed_table(const command_table* offer = nullptr) {
  static const command_table fixed = offer != nullptr ? *offer : command_table{};
  return fixed;
}

} // namespace

void add_commands(std::span<const command_spec> more) {
  const command_table offer{more};
  if (fixed_table(&offer).places != offer.places)
    throw std::logic_error{"commands were added after the table of them was first used"};
}

const std::vector<command_spec>& all_commands() { return fixed_table().all; }

void command_spec::validate(const field& request) const {
  absl::InlinedVector<std::string_view, 20> names;
  for (const field_spec& spec : fields)
    names.push_back(spec.name);
  request.allow({names.data(), names.size()});
  for (const field_spec& spec : fields)
    if (const field given = request[spec.name]; given || spec.required)
      check_type(given, spec.type);
}

const command_spec& command_named(std::string_view name) {
  const command_table& table = fixed_table();
  if (const auto found = table.places.find(name); found != table.places.end())
    return table.all[found->second];
  refuse("{}", unknown("command", name, command_names()));
}

std::vector<std::string_view> command_names() {
  std::vector<std::string_view> names;
  names.reserve(all_commands().size());
  for (const command_spec& spec : all_commands())
    names.push_back(spec.name);
  return names;
}

std::string_view name_of(field_type type) {
  constexpr std::array<std::string_view, 10> names{"id",   "text",       "boolean", "count", "duration",
                                                   "time", "id or list", "list",    "map",   "any"};
  return names.at(static_cast<std::size_t>(type));
}

std::string_view name_of(permission needs) {
  constexpr std::array<std::string_view, 5> names{"open", "read", "write", "admin", "deletes"};
  return names.at(static_cast<std::size_t>(needs));
}

} // namespace troupe
