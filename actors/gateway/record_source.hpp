#pragma once

#include "actors/gateway/byte_source.hpp"
#include "schemas/parse.hpp"

namespace troupe {

/// One row of a file, whatever its format.
struct record {
  std::uint64_t line = 0;
  std::string packed; ///< A map. The parts of the event are named as in the pipeline.
  std::string problem;
  std::string text = {}; ///< As it was written.
};

class record_source {
public:
  virtual ~record_source() = default;
  /// Throws a refusal if the rest cannot be read.
  virtual std::optional<record> next() = 0;
  /// What must stand before a record's text for it to be read on its own.
  virtual std::string_view preamble() const { return {}; }
  /// Empty unless the format has a header.
  virtual std::vector<std::string> columns() const { return {}; }
};

/// `attrs` is as `pipeline.get` gives it. The arguments must outlive the source. Throws a refusal.
std::unique_ptr<record_source> open_records(byte_source& bytes, const parse_definition& parse, value attrs);

/// Reads a message, which in JSON may also be a list of records, or one on several lines.
std::unique_ptr<record_source> records_in(std::string_view message, const parse_definition& parse, value attrs);

} // namespace troupe
