#pragma once

#include "schemas/clock.hpp"

#include <map>
#include <mutex>
#include <string>
#include <utility>

namespace troupe {

/// Gives out turns at a steady pace, for each of some names. Safe from any thread.
class pacer {
public:
  instant take_turn(std::string_view what, instant::duration gap, instant now) {
    const std::lock_guard lock{mutex_};
    instant& next = next_.try_emplace(std::string{what}, now).first->second;
    next = std::max(next, now);
    return std::exchange(next, next + gap);
  }

private:
  std::mutex mutex_;
  std::map<std::string, instant> next_;
};

} // namespace troupe
