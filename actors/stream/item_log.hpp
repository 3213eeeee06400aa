#pragma once

#include "actors/rows/sorted_rows.hpp"

namespace troupe {

/// A stream's items, numbered from 0 by their offsets. Their times never fall.
class item_log {
public:
  struct entry {
    std::int64_t offset;
    moment time;
    std::string_view user;
    bool is_unique;
    value item;
  };

  void restore(sequence& saved);
  void save(context& host, snapshot& out);
  std::size_t memory() const { return items_.memory() + ids_.memory(); }

  std::int64_t first() const { return end_ - static_cast<std::int64_t>(items_.size()); }
  std::int64_t end() const { return end_; }

  /// Returns false if it is unique, and there already.
  bool append(context& host, moment time, std::string_view user, bool is_unique, value item);
  void trim(context& host, std::int64_t kept);
  /// `visit` returns whether to go on.
  void scan(context& host, std::int64_t from, std::int64_t to, absl::FunctionRef<bool(const entry&)> visit);
  std::optional<moment> time_of(context& host, std::int64_t offset);
  /// Of the first item that is not before `time`.
  std::int64_t offset_at(context& host, moment time);

private:
  sorted_rows items_{'i'};
  sorted_rows ids_{'d'}; ///< Of the unique ones, by hash.
  std::int64_t end_ = 0;
  moment latest_ = dawn;
};

} // namespace troupe
