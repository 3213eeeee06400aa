#pragma once

#include "schemas/packer.hpp"

#include <fmt/format.h>

#include <cmath>

namespace troupe {

/// A sum whose terms halve with each half-life that passes after their times.
struct fading {
  static fading read(value saved) { return {moment_of(saved.item(0)), saved.item(1).number()}; }
  void put(packer& out) const { out.put_list(anchor, static_cast<double>(sum)); }

  void add(const fading& term, duration half_life) {
    const moment later = std::max(anchor, term.anchor);
    sum = at(later, half_life) + term.at(later, half_life);
    anchor = later;
  }
  number at(moment time, duration half_life) const {
    return time == anchor || sum == 0 ? sum : sum * std::exp2(halvings(time, half_life));
  }
  /// Orders positive sums even when they have faded to nothing.
  number logarithm_at(moment time, duration half_life) const { return std::log2(sum) + halvings(time, half_life); }
  number halvings(moment time, duration half_life) const {
    return static_cast<number>((anchor - time).count()) / static_cast<number>(half_life.count());
  }

  moment anchor = dawn; ///< At which it is `sum`.
  number sum = 0;
};

/// To 12 digits, past which the order of a fading sum's terms could show.
inline number rounded(number exact) {
  return std::strtod(fmt::format("{:.11e}", static_cast<double>(exact)).c_str(), nullptr);
}

} // namespace troupe
