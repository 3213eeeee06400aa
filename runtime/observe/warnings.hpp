#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

namespace troupe {

/// Problems that repeat: each is logged once, and counted. Safe from any thread.
class warnings {
public:
  void add(std::string_view message, std::uint64_t count = 1);
  /// A list of `{message, count}`.
  std::string packed() const;
  std::uint64_t total() const;

private:
  mutable std::mutex mutex_;
  std::map<std::string, std::uint64_t, std::less<>> counts_;
};

} // namespace troupe
