#pragma once

#include "actors/entity.hpp"

namespace troupe {

struct stream_search {
  std::string stream;
  std::size_t limit;
  /// Packs an item as it is to be shown, or gives nothing to leave it out.
  std::function<std::optional<std::string>(value item)> choose;
  moment from = dawn; ///< Both are times at which items were added.
  moment to = doomsday;
  std::optional<std::int64_t> before = {};
};

/// Reads back from the newest item, for 10 s at most. Answers with a list of those chosen, and of the `before`
/// from which to go on, or nil.
void search_stream(front& node, stream_search asked, reply done);

} // namespace troupe
