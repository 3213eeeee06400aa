#pragma once

#include "schemas/commands.hpp"
#include "schemas/feature_set.hpp"
#include "schemas/pattern.hpp"
#include "schemas/terminal.hpp"
#include <absl/container/flat_hash_set.h>

namespace troupe {

enum class priority : std::uint8_t { low, normal, high };

priority read_priority(const field& given);
/// The names of attrs, in order.
std::vector<std::string> read_mask(const field& given);

/// Users whose names start with this are callers of terminals, and only troupe writes their events.
constexpr std::string_view reserved_prefix = "troupe:";
/// The permission to read those profiles.
constexpr std::string_view usage_permission = "usage.read";
/// The caller of a terminal's own logins, resets and keep-alives.
constexpr std::string_view upkeep_service = "upkeep";

/// A program that calls troupe, and what it may do.
struct service_definition : std::enable_shared_from_this<service_definition> {
  static service_definition read(const field& given);
  /// Every caller, while no services are defined.
  static const std::shared_ptr<const service_definition>& anonymous();

  bool may_call(const command_spec& command) const { return granted.contains(command.name); }
  /// Throws `denied` if the profile is a reserved one that it may not read.
  void check_may_read(std::string_view user) const;
  bool hides(const event_field& subject) const;
  bool hides(const filter& subject) const;
  bool hides(const feature& subject) const {
    return (subject.of && hides(*subject.of)) || (subject.by && hides(subject.by->part)) || hides(subject.events);
  }
  bool hides(const feature_set& declared, const std::string& feature_name) const;
  /// Throws `denied` if `hides` says so.
  template <class... Subject>
  void check_may_see(const Subject&... subject) const {
    if (hides(subject...))
      refuse(error_code::denied,
             "the query names an attr that is masked for service {}, or a feature that is built on one",
             in_quotes(name));
  }

  std::string name;
  std::string token = {};
  absl::flat_hash_set<std::string_view> granted = {};
  std::vector<std::string> mask = {}; ///< Attrs, in order.

  /// Its use of terminals.
  std::optional<std::vector<pattern>> allowed_commands = {};
  std::vector<pattern> denied_commands = {};
  bool is_unguarded = false;
  priority usual_priority = priority::normal;
  priority top_priority = priority::normal;
  std::vector<quota_limit> limits = {};
  std::uint64_t created = 0;
};

} // namespace troupe
