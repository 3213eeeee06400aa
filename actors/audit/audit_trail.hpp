#pragma once

#include "actors/entity.hpp"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <mutex>

namespace troupe {

/// Writes who asked for what to the audit stream. Alike requests of one second share a record, but a change by
/// an operator has its own, which is stored before it is answered. Safe from any thread.
class audit_trail {
public:
  void witness(front& node, const sighting& seen, reply& done);
  void flush(front& node, bool is_last);

private:
  /// What the requests of one record have in common.
  struct heading {
    bool operator==(const heading&) const = default;
    template <class Hash>
    friend Hash AbslHashValue(Hash state, const heading& key) { // NOLINT(readability-identifier-naming): Abseil's name.
      return Hash::combine(std::move(state), key.command, key.service, key.client, key.failure);
    }

    const command_spec* command;
    std::string service; ///< Empty for a stranger.
    std::string client;
    std::optional<error_code> failure = {};
  };

  struct record {
    /// Counts one request. Gives what it has had to split off, to stay small.
    std::vector<record> add(std::string_view packed_subjects, moment now);

    moment first = doomsday;
    moment last = dawn;
    std::uint64_t count = 0;
    absl::flat_hash_set<std::string> subjects = {};
    std::size_t bytes = 0;
  };

  static std::string piece_of(front& node, const heading& key, const record& whole);
  static void store(front& node, const heading& key, std::string_view subjects, absl::AnyInvocable<void()> then);
  void add(front& node, const heading& key, std::string_view subjects);

  instant next_flush_ = {};
  std::mutex mutex_;
  absl::flat_hash_map<heading, record> open_;
};

} // namespace troupe
