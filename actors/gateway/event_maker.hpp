#pragma once

#include "schemas/pipeline.hpp"

namespace troupe {

/// Turns the records of one file into events for `event.put`.
class event_maker {
public:
  /// The definition must outlive it.
  explicit event_maker(const parse_definition& parse);

  /// Takes a `record`'s map. Throws a refusal.
  std::string make(value columns);

private:
  std::optional<moment> read_time(value columns) const;
  std::string make_id(std::uint64_t content);

  const parse_definition& parse_;
  std::vector<std::string> event_columns_;
  absl::flat_hash_map<std::uint64_t, std::uint32_t> occurrences_;
};

} // namespace troupe
