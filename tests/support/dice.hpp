#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

namespace troupe::testing {

/// Seeded choices, so that a failing case can be run again.
class dice {
public:
  explicit dice(std::uint64_t seed) : source_{seed} {}

  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(source_() % static_cast<std::uint64_t>(most - least + 1));
  }
  bool one_in(std::int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(const std::vector<T>& choices) {
    return choices[source_() % choices.size()];
  }
  template <class T>
  void shuffle(std::vector<T>& items) {
    std::shuffle(items.begin(), items.end(), source_);
  }

private:
  std::mt19937_64 source_;
};

} // namespace troupe::testing
