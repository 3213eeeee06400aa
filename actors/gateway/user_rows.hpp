#pragma once

#include "actors/gateway/record_source.hpp"

namespace troupe {

/// A file that has a user and a time in each row. It is JSON lines if its name says so, and else CSV.
class user_rows {
public:
  /// The `columns` map names to `number`, `list` or `any`, and in CSV are found in any letter case. Throws a refusal.
  user_rows(const std::filesystem::path& file, std::string_view time_column, std::string columns,
            const std::optional<std::string>& decimal, const std::optional<std::string>& format = {});

  /// Throws a refusal if the rest cannot be read.
  std::optional<record> next() { return records_->next(); }
  std::vector<std::string> columns() const { return records_->columns(); }
  std::optional<double> progress() const { return bytes_->progress(); }

private:
  std::string columns_;
  parse_definition parse_;
  std::unique_ptr<byte_source> bytes_;
  std::unique_ptr<record_source> records_;
};

} // namespace troupe
