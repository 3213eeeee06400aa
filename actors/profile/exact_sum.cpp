#include "actors/profile/exact_sum.hpp"

#include <algorithm>
#include <cmath>

namespace troupe {
namespace {

/// A term takes at most 53 + 32 bits of its band, which leaves room for 2^42 of them.
constexpr int band_bits = 32;
constexpr int double_digits = std::numeric_limits<double>::digits;
constexpr number two_to_64 = 0x1p64L;

} // namespace

exact_sum::wide& exact_sum::digits_at(int exponent) {
  if (exponent == 0)
    return whole_;
  const auto at =
      std::partition_point(bands_.begin(), bands_.end(), [&](const band& held) { return held.exponent > exponent; });
  return (at != bands_.end() && at->exponent == exponent ? at : bands_.insert(at, {exponent, 0}))->digits;
}

void exact_sum::add(number term) {
  const number size = std::abs(term);
  if (const auto whole = size < two_to_64 ? static_cast<std::uint64_t>(size) : 0; static_cast<number>(whole) == size) {
    whole_ += term < 0 ? -wide{whole} : wide{whole};
    return;
  }
  int exponent = 0;
  const auto digits =
      static_cast<std::int64_t>(std::ldexp(std::frexp(static_cast<double>(term), &exponent), double_digits));
  exponent -= double_digits;
  const int shift = (exponent % band_bits + band_bits) % band_bits;
  digits_at(exponent - shift) += wide{digits} * (wide{1} << shift);
}

void exact_sum::merge(value saved) {
  for (const value entry : saved.items())
    digits_at(static_cast<int>(entry.item(0).integer())) +=
        wide{entry.item(1).integer()} * (wide{1} << 64) + entry.item(2).natural();
}

void exact_sum::save(packer& out) const {
  const auto put = [&](const band& held) {
    out.put_list(held.exponent, static_cast<std::int64_t>(held.digits >> 64), static_cast<std::uint64_t>(held.digits));
  };
  out.list(bands_.size() + 1);
  put({0, whole_});
  std::for_each(bands_.begin(), bands_.end(), put);
}

number exact_sum::total() const {
  auto sum = static_cast<number>(whole_);
  for (const band& held : bands_)
    sum += std::ldexp(static_cast<number>(held.digits), held.exponent);
  return sum;
}

} // namespace troupe
