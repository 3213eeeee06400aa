#pragma once

#include "schemas/packer.hpp"

namespace troupe {

/// A sum that rounds only when it is read. So it does not depend on the order of its terms, and
/// taking a term out again leaves no trace.
class exact_sum {
public:
  /// The term must fit a 64-bit integer or a double.
  void add(number term);
  void merge(value saved);
  void save(packer& out) const;
  number total() const;

private:
  __extension__ using wide = __int128;

  /// Stands for `digits` × 2^`exponent`.
  struct band {
    int exponent;
    wide digits;
  };

  wide& digits_at(int exponent);

  wide whole_ = 0;
  std::vector<band> bands_; ///< Highest exponent first.
};

} // namespace troupe
