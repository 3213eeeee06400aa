#pragma once

#include "tests/simulation/process.hpp"

namespace troupe::simulation {

/// Does harm at random, and changes the members. It knows nothing of the workload.
class faults {
public:
  faults(universe& all, airline& host) : all_{all}, host_{host} {}

  void add_machine();
  void start() { strike(); }
  /// Ends every fault, and starts every node.
  void heal();
  /// Whether every node is up and agrees that no move is due.
  bool is_at_rest() const;

private:
  void strike();
  machine& any_machine();
  void crash(machine& victim, duration away);
  void cut(machine& from, const machine& to, duration length);
  void lose_disk(machine& victim);
  void change_members(machine& via, const machine& subject);

  universe& all_;
  airline& host_;
  std::map<std::string, disk> backups_;
  bool is_healed_ = false;
};

} // namespace troupe::simulation
