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
    std::uint64_t nonce;
    std::string trace;
  };

  void restore(value saved) { rows_.restore(saved); }
  void save(context& host, snapshot& out) { rows_.save(host, out); }
  std::size_t memory() const { return rows_.memory(); }

  void add(context& host, std::string_view user, std::uint64_t salt, moment time, std::int64_t end) {
    const auto known = find(host, user);
    // The same item may be applied twice.
    if (!known || known->nonce != salt)
      rows_.put(host, {{0, known ? known->trace : trace_of(user, salt)},
                       pack(known ? std::max(time, known->time) : time, end, salt)});
  }

  std::optional<erasure> find(context& host, std::string_view user) {
    std::optional<erasure> found;
    if (rows_.size() == 0 || user.empty())
      return found;
    const std::string prefix = trace_prefix(user);
    rows_.scan(host, {0, prefix}, {0, prefix + std::string(32, '\xff')}, sorted_rows::order::rising,
               [&](const row& held) {
                 if (sequence in{held.body}; is_trace_of(held.key.name, user))
                   found = {moment_of(in.take()), in.take().integer(), in.take().natural(), std::string{held.key.name}};
                 return !found;
               });
    return found;
  }

private:
  sorted_rows rows_{'x'};
};

} // namespace troupe
