#pragma once

#include "schemas/field.hpp"

#include <bitset>

namespace troupe {

/// The streams that troupe fills itself.
constexpr std::string_view alert_stream = "troupe:alerts";
constexpr std::string_view audit_stream = "troupe:audit";

enum class alert : std::uint8_t { volume, slow, sink_lag, copy_lag, quota, login, batch_late, node_lost, moves };
constexpr std::array<std::string_view, 9> alert_names{"volume", "slow",       "sink_lag",  "copy_lag", "quota",
                                                      "login",  "batch_late", "node_lost", "moves"};

/// When each alert fires.
struct alert_settings {
  /// Leaves the keys of its stream to the caller.
  static alert_settings read(const field& given);

  duration every = 10s;
  std::bitset<alert_names.size()> off = {};
  double volume = 3; ///< Times the baseline, or that far under it.
  duration slow = 500ms;
  duration sink_lag = 5min;
  duration copy_lag = 5min;
  std::int64_t quota = 10; ///< Percent left.
  duration login = 1min;
  duration batch_late = 12h; ///< After the end of the day that is missing.
};

} // namespace troupe
