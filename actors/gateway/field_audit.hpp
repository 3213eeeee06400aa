#pragma once

#include "actors/gateway/transformer.hpp"
#include "schemas/definitions.hpp"

namespace troupe {

/// Counts events that a feature matches by action, but whose fields it cannot use. A misspelt or
/// mistyped field would otherwise show only as a feature that stays at zero.
class field_audit {
public:
  /// The definitions must outlive it.
  explicit field_audit(const definitions& defs);

  void check(const stored_event& event);
  void report(warning_counts& into) const;

private:
  struct probe {
    std::string_view feature_name;
    const feature* subject;
    const event_field* field;
    const condition* test; ///< Null for the feature's `of`.
    std::uint64_t missing = 0;
    std::uint64_t mistyped = 0;
  };

  std::vector<probe> probes_;
};

} // namespace troupe
