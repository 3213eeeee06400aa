#pragma once

#include "schemas/formula.hpp"
#include "schemas/parse.hpp"
#include "schemas/script.hpp"
#include "schemas/sink.hpp"

#include <absl/container/flat_hash_map.h>

namespace troupe {

struct filter_step {
  filter test;
  bool keeps; ///< Those that match, or else those that do not.
};
struct rename_step {
  std::vector<std::pair<event_field, event_field>> moves;
};
struct merge_step {
  std::vector<event_field> parts;
  event_field into;
  std::optional<std::string> separator; ///< Without one, it makes a list.
};
struct split_step {
  event_field subject;
  std::string separator;
};
struct map_step {
  event_field subject;
  event_field into;
  absl::flat_hash_map<std::string, std::string> values; ///< Packed, by the text of what they replace.
  std::string fallback;                                 ///< Packed. Empty leaves the rest as they are.
};
struct drop_step {
  std::vector<event_field> parts;
};
struct hash_step {
  std::vector<event_field> parts;
  std::string key;
};
struct compute_step {
  event_field into;
  formula sum;
  std::vector<event_field> inputs; ///< For its names.
};
struct lua_step {
  script function;
};
struct lookup_step {
  std::string table;
  event_field by;
};
struct call_step {
  enum class policy : std::uint8_t { reject, skip, fail };

  http_target target;
  event_field by;
  duration cache;
  policy on_failure;
};

using transform_step = std::variant<filter_step, rename_step, merge_step, split_step, map_step, drop_step, hash_step,
                                    compute_step, lua_step, lookup_step, call_step>;

/// With a parse, a column that becomes a part of the event may be named for that part.
transform_step read_transform(const field& given, const parse_definition* parse, const calendar& zone);

} // namespace troupe
