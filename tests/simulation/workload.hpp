#pragma once

#include "tests/simulation/process.hpp"

namespace troupe::simulation {

/// Clients that write, read and book through any node, and check each answer against the promises.
/// It knows nothing of the faults.
class workload {
public:
  workload(universe& all, airline& host);

  void start() { act(); }
  void stop() { is_stopped_ = true; }
  /// Writes to every entity and reads it back. Throws unless all of that succeeds.
  void check_everything();
  std::size_t acknowledged() const { return acknowledged_; }

private:
  struct history {
    std::vector<std::string> visible; ///< Acknowledged, or seen by a read.
    std::set<std::string, std::less<>> known;
    std::set<std::string, std::less<>> refused;
  };

  void act();
  process* any_node();
  void write(process& via, const std::vector<std::size_t>& targets);
  void read(process& via, std::size_t target);
  void book(process& via);
  void note_visible(std::size_t target, std::string_view item);

  universe& all_;
  airline& host_;
  std::vector<history> histories_;
  std::size_t acknowledged_ = 0;
  std::size_t reads_ = 0;
  int last_item_ = 0;
  bool is_stopped_ = false;
};

} // namespace troupe::simulation
