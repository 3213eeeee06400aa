#include "actors/gateway/user_rows.hpp"

#include <re2/re2.h>

namespace troupe {

user_rows::user_rows(const std::filesystem::path& file, std::string_view time_column, std::string columns,
                     const std::optional<std::string>& decimal, const std::optional<std::string>& format)
    : columns_{std::move(columns)}, bytes_{open_file(file)} {
  if (file.extension() == ".parquet")
    refuse("Parquet is not read; DuckDB converts it: COPY (FROM 'in.parquet') TO 'out.jsonl'");
  static const RE2 json_name{R"((?i)\.(jsonl?|ndjson)(\.gz|\.zst)?$)"};
  const std::string settings =
      pack_map("format", format.value_or(RE2::PartialMatch(file.string(), json_name) ? "json" : "csv"), "user", "user",
               "time", time_column, "action", raw{pack_map("value", "none")}, "decimal", decimal);
  parse_ = parse_definition::read(field{value{settings}}, {});
  records_ = open_records(*bytes_, parse_, value{columns_});
}

} // namespace troupe
