#pragma once

#include "actors/entity.hpp"

#include <mutex>

namespace troupe {

/// Writes what pipelines send to streams in the order in which their batches came, however long each
/// took on the way. A pipeline has one write under way, for all its batches that are ready. Safe
/// from any thread.
class stream_feed {
public:
  using completion = absl::AnyInvocable<void(const std::optional<error>&)>;
  /// Joined pieces, by stream. A stream's are cut into items that it can apply in one go.
  using pieces = std::map<std::string, std::vector<std::string>, std::less<>>;

  /// A batch's place in line. Destroying it gives the place up.
  class ticket {
  public:
    ticket(stream_feed& feed, front& node, std::string pipeline);
    ticket(const ticket&) = delete;
    ticket& operator=(const ticket&) = delete;
    ~ticket() { submit({}, nullptr); }

    /// With `then`, there must be pieces.
    void submit(pieces sent, completion then);

  private:
    stream_feed* feed_;
    front& node_;
    std::string pipeline_;
    std::uint64_t number_ = 0;
  };

  static void add(pieces& to, const std::string& stream, std::string_view piece);

private:
  struct line {
    std::uint64_t tickets = 0;
    std::uint64_t served = 0;
    std::map<std::uint64_t, std::pair<pieces, completion>> ready;
    bool is_writing = false;
  };

  void advance(front& node, const std::string& pipeline);

  std::mutex mutex_;
  std::map<std::string, line> lines_;
};

} // namespace troupe
