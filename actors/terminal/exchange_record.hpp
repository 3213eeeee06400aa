#pragma once

#include "schemas/clock.hpp"

#include <string>

namespace troupe {

/// A command that went to the host, and how that ended.
struct exchange_record {
  enum class outcome : std::uint8_t { ok, error, over_quota, signed_out, unknown };

  bool is_own;         ///< Not a holder's.
  bool is_secret;      ///< It may hold a password.
  std::string command; ///< Before any placeholder is filled in.
  std::int64_t cost;
  clocks sent;
  outcome ended = outcome::unknown;
  std::string text = {}; ///< The reply or, with none, why the link is gone.
};

} // namespace troupe
