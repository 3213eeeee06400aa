#pragma once

#include "actors/entity.hpp"

#include <mutex>

namespace troupe {

/// Fetches what `lookup` and `call` add to events. Safe from any thread.
class row_fetcher {
public:
  /// Answers as a table does: with a list of the columns, and of a row or nil for each key.
  void fetch(front& node, const definitions& defs, const transform_step& step, std::vector<std::string> keys,
             reply done);

private:
  struct remembered {
    std::string row;
    instant until;
  };

  void call(front& node, const call_step& step, std::vector<std::string> keys, reply done);
  void remember(std::string key, std::string_view row, instant until);

  std::mutex mutex_;
  /// By the target's hash and the key. When the newer is full, the older is dropped.
  absl::flat_hash_map<std::string, remembered> newer_;
  absl::flat_hash_map<std::string, remembered> older_;
  std::size_t newer_bytes_ = 0;
};

} // namespace troupe
