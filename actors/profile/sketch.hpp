#pragma once

#include <absl/container/btree_map.h>

#include <cstdint>
#include <string>

namespace troupe {

/// A HyperLogLog of 16,384 registers, whose standard error is 0.8%. Only those that are set take room.
class sketch {
public:
  /// A removable one counts every hit, so that `times` may be negative.
  explicit sketch(bool removable) : removable_{removable} {}

  void add(std::uint64_t hash, std::int64_t times);
  /// Three bytes for each register that is set. This is stored.
  std::string bytes() const;
  void merge(std::string_view bytes);

  bool empty() const { return hits_.empty(); }
  std::size_t memory() const { return hits_.size() * 2 * sizeof(decltype(hits_)::value_type); }
  std::int64_t estimate() const;

private:
  void hit(std::uint32_t mark, std::int64_t times);

  absl::btree_map<std::uint32_t, std::int32_t> hits_; ///< By register, with the rank in the low bits.
  bool removable_;
};

} // namespace troupe
