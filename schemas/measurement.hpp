#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace troupe {

/// One series for Prometheus. A name that ends in `_total` is a counter's, and any other a gauge's.
struct measurement {
  std::string_view name;
  std::string_view help;
  double amount;
  std::vector<std::pair<std::string, std::string>> labels = {};
};

using measurements = std::vector<measurement>;

} // namespace troupe
