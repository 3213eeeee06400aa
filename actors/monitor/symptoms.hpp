#pragma once

#include "schemas/definitions.hpp"
#include "schemas/measurement.hpp"

namespace troupe {

/// Something that is amiss at one moment.
struct symptom {
  alert which;
  std::string subject;
  std::string message;
  duration patience = {}; ///< How long it must last to be an alert.
};

/// The answers to `cluster.status`, `terminal.list`, `stream.list` and `event.volume`. Nil for one that failed.
struct checkup {
  /// Whether it has what it takes to tell whether that alert should fire.
  bool covers(alert which) const;

  value status;
  value terminals;
  value streams;
  value volumes;
};

/// All but `alert::moves`, which takes a memory.
std::vector<symptom> find_symptoms(const checkup& seen, const definitions& defs, moment now);

/// The figures of terminals and streams.
measurements measure_checkup(const checkup& seen, moment now);

} // namespace troupe
