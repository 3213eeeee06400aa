#include "actors/profile/sketch.hpp"

#include "schemas/text.hpp"

#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

namespace troupe {
namespace {

constexpr unsigned index_bits = 14;
constexpr unsigned rank_bits = 6;
constexpr std::uint32_t rank_mask = (1U << rank_bits) - 1;
constexpr unsigned top_rank = 64 - index_bits;
constexpr double registers = 1U << index_bits;

/// The weight of the registers that are not set, in Ertl's estimator, which needs no table of biases.
double weight_of_unset(double share) {
  double sum = share;
  double factor = 1;
  while (sum + share * share * factor != sum) {
    share *= share;
    sum += share * factor;
    factor *= 2;
  }
  return sum;
}

} // namespace

void sketch::add(std::uint64_t hash, std::int64_t times) {
  const auto rank = std::min(static_cast<unsigned>(std::countl_zero(hash << index_bits)) + 1, top_rank);
  hit(static_cast<std::uint32_t>(hash >> top_rank) << rank_bits | rank, times);
}

void sketch::hit(std::uint32_t mark, std::int64_t times) {
  if (removable_) {
    const auto held = hits_.try_emplace(mark).first;
    held->second += static_cast<std::int32_t>(times);
    if (held->second == 0)
      hits_.erase(held);
    return;
  }
  auto held = hits_.lower_bound(mark & ~rank_mask);
  if (held != hits_.end() && held->first >> rank_bits == mark >> rank_bits) {
    if (held->first >= mark)
      return;
    held = hits_.erase(held);
  }
  hits_.insert(held, {mark, 1});
}

std::string sketch::bytes() const {
  std::string out;
  for (const auto& each : hits_)
    out += sortable(each.first, 3);
  return out;
}

void sketch::merge(std::string_view bytes) {
  for (; bytes.size() >= 3; bytes.remove_prefix(3))
    hit(static_cast<std::uint32_t>(detail::big_endian<std::uint16_t>(bytes.data())) << 8U |
            static_cast<std::uint8_t>(bytes[2]),
        1);
}

std::int64_t sketch::estimate() const {
  double unset = registers;
  double weight = 0;
  for (auto each = hits_.begin(); each != hits_.end();) {
    // Only the last of a register, which is its highest rank, counts.
    const std::uint32_t mark = each++->first;
    if (each == hits_.end() || each->first >> rank_bits != mark >> rank_bits) {
      --unset;
      weight += 1 / static_cast<double>(std::uint64_t{1} << (mark & rank_mask));
    }
  }
  if (empty())
    return 0;
  return std::llround(registers * registers / (2 * std::numbers::ln2) /
                      (weight + registers * weight_of_unset(unset / registers)));
}

} // namespace troupe
