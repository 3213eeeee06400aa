#include "bench/shoppers.hpp"

#include <set>

namespace troupe::bench {

std::uint32_t shoppers::skewed(std::uint32_t below) {
  const double share = static_cast<double>(random_.between(0, 0xffff'ffff)) / 0x1p32;
  return static_cast<std::uint32_t>(share * share * below);
}

shop_event shoppers::next_of(std::uint32_t user, double progress) {
  const moment time = end_ - std::chrono::floor<duration>(24h * 30 * (1 - std::min(progress, 1.0)));
  const shop_event made{events_++, user, skewed(50'000), time - duration{random_.between(0, 60'000)},
                        random_.one_in(10) ? static_cast<int>(random_.between(1, 500)) : 0};
  if (user % (users_ / 1000 + 1) == 0)
    watched_[user].push_back(made);
  return made;
}

std::span<const shop_event> shoppers::next(std::size_t count, double progress) {
  last_.clear();
  while (last_.size() < count)
    last_.push_back(next_of(any_user(), progress));
  return last_;
}

std::vector<std::uint32_t> shoppers::watched() const {
  std::vector<std::uint32_t> users;
  users.reserve(watched_.size());
  for (const auto& each : watched_)
    users.push_back(each.first);
  return users;
}

figures shoppers::expected(std::uint32_t user) const {
  const std::int64_t today = day_number(read_clocks().wall);
  std::int64_t views = 0;
  std::set<std::uint32_t> shops;
  std::int64_t spent = 0;
  for (const shop_event& each : watched_.at(user)) {
    const std::int64_t age = today - day_number(each.time);
    spent += age < 30 ? each.amount : 0;
    if (age < 7 && each.amount == 0) {
      ++views;
      shops.insert(each.shop);
    }
  }
  return {views, std::ssize(shops), spent};
}

} // namespace troupe::bench
