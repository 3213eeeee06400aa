#pragma once

#include "schemas/definitions.hpp"

namespace troupe {

/// The sections that can be edited one entry at a time, and that have a history.
constexpr std::array editable_sections{section::pipelines, section::features, section::rules};

inline bool is_editable(section part) { return std::ranges::count(editable_sections, part) > 0; }

/// The entry that holds the earlier versions of another.
inline entry_name history_name(const entry_name& of) {
  return {section::history, fmt::format("{}.{}", name_of(of.part), of.name)};
}

struct entry_version {
  std::uint64_t revision;
  std::optional<moment> time; ///< Neither is known of a version that a starting node applied.
  std::optional<std::string> service;
  std::optional<std::string> packed; ///< Nothing for a removal.
};

/// Newest first, from the one in force.
std::vector<entry_version> versions_of(const catalog_entries& all, const entry_name& name);

/// The content of a history entry, with as many of the newest as it has room for.
std::string pack_versions(const std::vector<entry_version>& versions);

} // namespace troupe
