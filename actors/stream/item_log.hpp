#pragma once

#include "actors/stream/erased_users.hpp"

namespace troupe {

/// A stream's items, numbered from 0 by their offsets. Their times never fall.
class item_log {
public:
  struct entry {
    std::int64_t offset;
    moment time;
    std::string_view user;
    bool is_unique;
    value item; ///< Nil if its user has been erased.
    raw packed; ///< The same, for copying.
  };

  void restore(sequence& saved);
  void save(context& host, snapshot& out);
  /// What format 4 added, which is stored apart from the rest.
  void restore_erasures(sequence& saved);
  void save_erasures(context& host, snapshot& out);
  std::size_t memory() const { return items_.memory() + ids_.memory() + erased_.memory(); }

  std::int64_t first() const { return end_ - static_cast<std::int64_t>(items_.size()); }
  std::int64_t end() const { return end_; }

  /// Returns false if it is unique, and there already, or if its user was erased after it `happened`.
  bool append(context& host, moment time, std::string_view user, bool is_unique, raw item, moment happened);
  /// Hides the user's items at once. Their bytes go as the log is scrubbed.
  void erase_user(context& host, std::string_view user, std::uint64_t salt, moment time);
  /// Where scrubbing must go on, if it must.
  std::optional<std::int64_t> unscrubbed() const {
    return scrubbed_ < scrub_end_ ? std::optional{scrubbed_} : std::nullopt;
  }
  /// Does one step, if it is still at that offset. Returns whether that ended a pass.
  bool scrub(context& host, std::int64_t from);
  void trim(context& host, std::int64_t kept);
  /// `visit` returns whether to go on.
  void scan(context& host, std::int64_t from, std::int64_t to, absl::FunctionRef<bool(const entry&)> visit);
  std::optional<moment> time_of(context& host, std::int64_t offset);
  /// Of the first item that is not before `time`.
  std::int64_t offset_at(context& host, moment time);

private:
  void scan_stored(context& host, std::int64_t from, std::int64_t to, absl::FunctionRef<bool(const entry&)> visit);
  bool is_erased(context& host, const entry& held);

  sorted_rows items_{'i'};
  sorted_rows ids_{'d'}; ///< Of the unique ones, by hash.
  std::int64_t end_ = 0;
  moment latest_ = dawn;
  erased_users erased_;
  /// The pass that is under way, and the end of the next, for erasures that came too late for it.
  std::int64_t scrubbed_ = 0;
  std::int64_t scrub_end_ = 0;
  std::int64_t next_scrub_end_ = 0;
};

} // namespace troupe
