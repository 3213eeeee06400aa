#pragma once

#include "schemas/filter.hpp"

namespace troupe {

/// A folder that events flow into, in partitions by day and hour.
struct export_definition {
  static export_definition read(const field& given, const calendar& zone);

  std::string folder;
  /// Names how far it has got. That belongs to the folder, so an export that is renamed repeats nothing.
  std::string key = {};
  duration every = 20s;
  std::string selection = {}; ///< Its `action`, `where` and `from`, as a packed map.
  std::vector<std::string> mask = {};
};

} // namespace troupe
