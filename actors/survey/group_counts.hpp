#pragma once

#include "schemas/packer.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

namespace troupe {

/// How many times each key came up, and for how many users. A key is values that were packed in a row.
class group_counts {
public:
  struct figures {
    std::uint64_t count = 0;
    std::uint64_t users = 0;
    std::uint64_t last_user = 0;
  };

  /// Call it before each user's keys.
  void next_user() { ++user_; }
  /// Both throw a refusal if there are too many.
  void add(std::string_view key);
  void merge(value packed);
  std::string packed() const;

  std::size_t size() const { return groups_.size(); }
  /// Visits the most frequent, most first, and those that tie in order of key.
  void each_top(std::size_t limit, absl::FunctionRef<void(std::string_view key, const figures&)> visit) const;

private:
  figures& group(std::string_view key);

  absl::flat_hash_map<std::string, figures> groups_;
  std::size_t bytes_ = 0;
  std::uint64_t user_ = 0;
};

} // namespace troupe
