#pragma once

#include "schemas/field.hpp"

namespace troupe {

enum class field_type : std::uint8_t { id, text, boolean, count, duration, time, ids, list, map, any };

struct field_spec {
  std::string_view name;
  field_type type;
  bool required;
  std::string_view help;
  bool is_positional = required; ///< The shell takes it without its name.
};

constexpr field_spec needs(std::string_view name, field_type type, std::string_view help) {
  return {name, type, true, help};
}
constexpr field_spec takes(std::string_view name, field_type type, std::string_view help) {
  return {name, type, false, help};
}

/// What a caller must be trusted with.
enum class permission : std::uint8_t { open, read, write, admin, deletes };

struct command_spec {
  /// Refuses unknown, missing and mistyped fields.
  void validate(const field& request) const;

  std::string_view name;
  permission needs;
  std::string_view help;
  std::vector<field_spec> fields;
  std::string_view result;
  /// A small request may get a large answer, so a connection has fewer of these open at once.
  bool bulky = false;
  /// It cannot be held to a mask or a scope, so a service that has one may not call it.
  bool sees_all = false;
};

/// Those of command_table.cpp, which the installed client knows too.
const std::vector<command_spec>& standard_commands();

/// Puts more after them. The table is fixed by its first use, so this must come before any of the functions below.
/// Throws a refusal if a name would be there twice.
void add_commands(std::span<const command_spec> more);

/// Every command. Dispatch, validation, `help`, the shell, metrics and docs/commands.md all come from here.
const std::vector<command_spec>& all_commands();

/// Its place among those.
inline std::size_t index_of(const command_spec& command) {
  return static_cast<std::size_t>(&command - all_commands().data());
}

std::vector<std::string_view> command_names();

/// Throws a refusal that offers the nearest name.
const command_spec& command_named(std::string_view name);

std::string_view name_of(field_type type);
std::string_view name_of(permission needs);

} // namespace troupe
