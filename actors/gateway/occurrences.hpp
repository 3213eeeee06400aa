#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdio>
#include <memory>
#include <vector>

namespace troupe {

/// Counts how often each hash has come, exactly, in about 64 MiB however many there are. Beyond
/// that, sorted runs go to temporary files, and a Bloom filter saves most lookups in them.
class occurrences {
public:
  explicit occurrences(std::size_t most_in_memory = 450'000) : most_in_memory_{most_in_memory} {}

  /// Returns how often it had come before. Throws a refusal if a temporary file fails.
  std::uint64_t count(std::uint64_t hash);

private:
  struct entry {
    std::uint64_t hash;
    std::uint64_t count;
  };
  struct run {
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> file;
    std::vector<std::uint64_t> block_starts = {};
    std::size_t size = 0;
  };

  static run start_run();
  static void append(run& to, entry added);
  static run merge(const run& older, const run& newer);
  std::uint64_t spilled_count(std::uint64_t hash) const;
  void spill();

  std::size_t most_in_memory_;
  absl::flat_hash_map<std::uint64_t, std::uint64_t> recent_;
  std::vector<std::uint64_t> filter_;
  std::vector<run> runs_; ///< Oldest first. A count includes those in older runs.
};

} // namespace troupe
