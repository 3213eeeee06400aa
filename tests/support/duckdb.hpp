#pragma once

#include "runtime/cli/child_process.hpp"
#include "schemas/text.hpp"

#include <fmt/format.h>

namespace troupe::testing {

/// Runs SQL in DuckDB, which must be on PATH, and gives each row as a line. Throws if it fails.
inline std::string run_sql(std::string_view sql, const std::string& database = ":memory:") {
  process running{{"duckdb", "-noheader", "-list", "-bail", database}, sql};
  if (running.wait() != 0)
    throw std::runtime_error{fmt::format("DuckDB failed on {}: {}", sql, running.errors())};
  return std::string{trim(running.output())};
}

/// A table of an export's rows, with the columns that its schema names.
inline std::string lake_table(const std::filesystem::path& folder) {
  return fmt::format("SET VARIABLE columns = (SELECT content FROM read_text('{0}/_schema.json'));"
                     "CREATE VIEW lake AS SELECT unnest(from_json(json, getvariable('columns'))), dt, hour "
                     "FROM read_ndjson_objects('{0}/dt=*/hour=*/*.jsonl.gz', hive_partitioning = true);",
                     folder.string());
}

} // namespace troupe::testing
