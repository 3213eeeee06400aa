#pragma once

#include "actors/rows/sorted_rows.hpp"
#include "schemas/digest.hpp"

namespace troupe {

/// The users whom a stream must not show, known only by traces of their ids.
class erased_users {
public:
  struct erasure {
    moment time;
    std::int64_t end; ///< The stream's, at that time.
  };

  void restore(value saved) { rows_.restore(saved); }
  void save(context& host, snapshot& out) { rows_.save(host, out); }
  std::size_t memory() const { return rows_.memory(); }

  void add(context& host, std::string_view user, std::uint64_t salt, erasure when) {
    // The same item may be applied twice.
    if (const std::string trace = trace_of(user, salt); !rows_.find(host, {0, trace}))
      rows_.put(host, {{0, trace}, pack(when.time, when.end)});
  }

  /// The latest, if there is any.
  std::optional<erasure> find(context& host, std::string_view user) {
    std::optional<erasure> latest;
    if (rows_.size() == 0 || user.empty())
      return latest;
    const std::string prefix = trace_prefix(user);
    rows_.scan(
        host, {0, prefix}, {0, prefix + std::string(32, '\xff')}, sorted_rows::order::rising, [&](const row& held) {
          if (sequence in{held.body}; is_trace_of(held.key.name, user)) {
            const erasure found{moment_of(in.take()), in.take().integer()};
            latest = latest ? erasure{std::max(latest->time, found.time), std::max(latest->end, found.end)} : found;
          }
          return true;
        });
    return latest;
  }

private:
  sorted_rows rows_{'x'};
};

} // namespace troupe
