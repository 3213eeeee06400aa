#pragma once

#include "actors/entity.hpp"

#include <mutex>

namespace troupe {

/// Counts the events that one node takes, and passes the counts on every few seconds. Safe from any thread.
class volume_meter {
public:
  /// The counts of one batch, for one thread.
  class tally {
  public:
    std::uint32_t place_of(std::string_view action, moment time);
    void count(std::uint32_t place) { ++rows_[place].count; }

  private:
    friend class volume_meter;

    struct row {
      std::string action;
      std::int64_t step;
      std::uint64_t count = 0;
    };
    std::vector<row> rows_;
  };

  void add(const tally& counted, moment now);
  void flush(front& node, bool is_last);
  void measure(measurements& out);

private:
  struct counts {
    std::uint64_t total = 0;
    std::map<std::int64_t, std::uint64_t> unsent = {}; ///< By step.
  };

  instant next_flush_ = {};
  std::mutex mutex_;
  std::map<std::string, counts, std::less<>> actions_;
};

} // namespace troupe
