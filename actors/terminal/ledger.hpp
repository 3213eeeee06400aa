#pragma once

#include "actors/entity.hpp"
#include "actors/terminal/quota.hpp"

namespace troupe {

/// A quota together with its stored credit: no command leaves before a record that
/// accounts for it is on disk.
class ledger {
public:
  quota& limits() { return quota_; }
  /// The limits have changed, so the credit that was stored for the old ones is void.
  void void_credit();

  /// Whether a command may leave now, as far as credit goes.
  bool covers(const clocks& now, std::int64_t cost) const;
  void spend(const clocks& now, std::int64_t cost);

  /// Whether credit is running out for a terminal that has a command to send.
  bool wants_credit(const clocks& now, std::int64_t cost) const;
  /// Whether credit is stored that a clean stop should hand back.
  bool has_open_credit() const { return is_open_; }
  /// Whether the stored record was made for other limits.
  bool is_stale() const { return is_stale_; }
  /// Packs a record to store, with new credit for a command of that cost, or with none. One is stored at a time.
  void prepare(packer& out, const clocks& now, std::optional<std::int64_t> cost);
  void on_stored(bool succeeded);

private:
  /// Commands are numbered as they are spent, and a grant covers those below `through`.
  struct grant {
    std::int64_t through = 0;
    moment until = dawn;
  };

  quota quota_;
  std::int64_t spent_ = 0;
  bool is_stale_ = false;
  bool is_open_ = false;
  grant stored_;
  std::optional<grant> storing_;
};

} // namespace troupe
