#pragma once

#include "schemas/clock.hpp"
#include "tests/support/dice.hpp"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <span>

namespace troupe::bench {

struct shop_event {
  std::uint64_t id;
  std::uint32_t user;
  std::uint32_t shop;
  moment time;
  int amount; ///< 0 for a view.
};

/// Views over 7 calendar days, shops viewed over 7, and spending over 30.
using figures = std::array<std::int64_t, 3>;

inline std::int64_t day_number(moment time) { return time.time_since_epoch() / 24h; }

/// Makes up the events of a month that ends now, and remembers some users' to check answers by.
class shoppers {
public:
  shoppers(std::uint64_t seed, std::uint32_t users) : random_{seed}, users_{users} {}

  /// A few get far more than their share.
  std::uint32_t any_user() { return skewed(users_); }
  /// `progress` is how far into the month they are, from 0 to 1. They last until the next call.
  std::span<const shop_event> next(std::size_t count, double progress);
  /// As `next`, for one user.
  shop_event next_of(std::uint32_t user, double progress);

  std::uint64_t events() const { return events_; }
  std::vector<std::uint32_t> watched() const;
  figures expected(std::uint32_t user) const;

private:
  std::uint32_t skewed(std::uint32_t below);

  testing::dice random_;
  std::uint32_t users_;
  moment end_ = read_clocks().wall;
  std::uint64_t events_ = 0;
  std::vector<shop_event> last_;
  absl::flat_hash_map<std::uint32_t, std::vector<shop_event>> watched_;
};

} // namespace troupe::bench
