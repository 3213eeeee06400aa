#pragma once

#include "schemas/event.hpp"
#include "schemas/field.hpp"

#include <algorithm>

namespace troupe {

/// Puts scalars of one type together, each type in its natural order.
std::partial_ordering compare(value left, value right);

/// One test of one field. A missing field is nil, and a list passes if any element does.
struct condition {
  enum class test : std::uint8_t { eq, ne, lt, lte, gt, gte };

  void sort_operands();
  bool holds(value found) const;
  /// Whether `found` has a type that could ever pass.
  bool comparable(value found) const;

  event_field subject;
  test how;
  std::vector<std::string> operands; ///< Packed, in order. Only `eq` and `ne` take several.
};

/// Reads a `where`. With `are_names`, its keys are not an event's fields but plain names.
std::vector<condition> read_conditions(const field& where, const calendar& zone, bool are_names = false);

/// The times from a request's `from` up to its `to`, both included. Either may be absent.
interval read_period(const field& request, const calendar& zone);

/// The `action` and `where` of a feature or a query.
struct filter {
  /// Reads those two keys of `definition`.
  static filter read(const field& definition, const calendar& zone);

  bool takes_action(std::string_view action) const;
  /// Takes an `event` or a `stored_event`.
  template <class Event>
  bool matches(const Event& candidate, std::string_view action) const {
    return takes_action(action) && std::all_of(conditions.begin(), conditions.end(), [&](const condition& rule) {
             return rule.holds(candidate.get(rule.subject));
           });
  }
  bool matches(const stored_event& candidate) const { return matches(candidate, candidate.action()); }
  /// Equal for filters that mean the same, however they were written.
  std::string signature() const;

  std::vector<std::string> actions; ///< In order. Empty takes every action.
  std::vector<condition> conditions;
};

} // namespace troupe
