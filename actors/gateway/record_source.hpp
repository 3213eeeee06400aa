#pragma once

#include "actors/gateway/line_reader.hpp"
#include "schemas/pipeline.hpp"

namespace troupe {

/// One row of a file, whatever its format.
struct record {
  std::uint64_t line = 0;
  /// A map of what is not blank. The parts of the event are named as in the pipeline.
  std::string packed;
  std::string problem;
};

class record_source {
public:
  virtual ~record_source() = default;
  /// Throws a refusal if the rest of the file cannot be read.
  virtual std::optional<record> next() = 0;
};

/// `attrs` is as `pipeline.get` gives it. The arguments must outlive the source. Throws a refusal.
std::unique_ptr<record_source> open_records(line_reader& lines, const parse_definition& parse, value attrs);

/// The names of the columns that hold the id, the user, the action, the target and the time.
std::vector<std::string> event_columns(const parse_definition& parse);

} // namespace troupe
