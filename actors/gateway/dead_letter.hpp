#pragma once

#include "schemas/definitions.hpp"

namespace troupe {

/// Something that came for a pipeline, with all that is needed to try it again.
struct letter {
  /// Takes an item of a stream of dead letters.
  static letter read(value item);
  /// The piece that adds it there. The same letter is added only once.
  std::string piece(const definitions& defs, std::string_view pipeline, std::string_view reason) const;

  std::string data; ///< Records in the pipeline's format, or else a packed event.
  bool is_event = false;
  bool is_decoded = true; ///< It is no longer in the pipeline's `encoding`.
  std::string source = {};
  /// Its events' ids come from their content if it has an occurrence, and else from its key.
  std::optional<std::uint64_t> occurrence = {};
  std::string key = {};
  bool is_history = false;
  moment arrived = {};
  std::uint64_t attempts = 0;
  std::string scope = pack(std::nullopt); ///< From `scope_of`.
};

/// What a writer may report, which holds for its dead letters too. `writer_with` is the inverse.
std::string scope_of(const service_definition& writer);
std::shared_ptr<const service_definition> writer_with(value scope);

/// The event with one more member, unless it has that already or is no map.
std::string with_default(value event, std::string_view key, std::string_view packed);

} // namespace troupe
