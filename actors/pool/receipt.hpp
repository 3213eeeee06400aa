#pragma once

#include "actors/terminal/allowance.hpp"

namespace troupe {

/// The actor that remembers a run by its idempotency key.
kind receipt_kind();

struct keyed_run {
  std::string service;
  std::string key;
  std::uint64_t content; ///< A hash of what it asks for.
  duration wait;         ///< For an earlier run with the key to end.
};

/// Starts only once the key is committed as this run's. If another run has it, the answer is that one's.
void run_once(front& node, keyed_run run, starter start, reply done);

} // namespace troupe
