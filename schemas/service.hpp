#pragma once

#include "schemas/commands.hpp"
#include "schemas/feature_set.hpp"
#include "schemas/pattern.hpp"
#include "schemas/rate_gate.hpp"
#include "schemas/terminal.hpp"

#include <absl/container/flat_hash_set.h>

namespace troupe {

enum class priority : std::uint8_t { low, normal, high };

priority read_priority(const field& given);
/// The names of attrs, in order.
std::vector<std::string> read_mask(const field& given);

/// Users whose names start with this are callers of terminals, and only troupe writes their events.
constexpr std::string_view reserved_prefix = "troupe:";
constexpr std::string_view reserved_problem = R"(users that start with "troupe:" are troupe's own)";
/// Throws a refusal for such a user.
void check_not_reserved(std::string_view user);
/// The permission to read those profiles.
constexpr std::string_view usage_permission = "usage.read";
/// The caller of a terminal's own logins, resets and keep-alives.
constexpr std::string_view upkeep_service = "upkeep";

/// So many a second, on each node.
struct rate_limit {
  /// Throws `busy` if that many may not pass now.
  void charge(std::size_t count, instant now, std::string_view what) const;

  std::int64_t per_second = 0;
  std::shared_ptr<rate_gate> gate = {}; ///< Null for no limit.
};

/// Names or patterns with `*`. Nothing stands for all.
using name_scope = std::optional<std::vector<std::string>>;

/// A program that calls troupe, and what it may do.
struct service_definition : std::enable_shared_from_this<service_definition> {
  static service_definition read(const field& given);
  /// Every caller, while no services are defined.
  static const std::shared_ptr<const service_definition>& anonymous();

  bool may_call(const command_spec& command) const { return granted.contains(command.name); }
  bool may_use_agent(const std::string& agent_id) const;
  bool may_use_stream(const std::string& stream) const;
  bool may_use_action(std::string_view action) const {
    return actions.empty() || std::ranges::binary_search(actions, action);
  }
  /// Whether it is held to some agents, actions or streams.
  bool has_scope() const { return agents || streams || !actions.empty(); }
  /// Whether it may not see every event whole.
  bool hides_any() const { return !mask.empty() || !actions.empty(); }
  /// Throws `denied` if it has one.
  void check_has_no_scope(std::string_view command) const;
  /// Throws `denied`, and says that the service `lacks` something.
  [[noreturn]] void deny(std::string_view lacks) const;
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
      deny(actions.empty() ? "may not see a masked attr that the query names, or that a feature in it is built on"
                           : "may see only its `actions`, and no masked attr; name some of those in `action`");
  }

  std::string name;
  std::vector<std::string> tokens = {};
  absl::flat_hash_set<std::string_view> granted = {};
  std::vector<std::string> mask = {}; ///< Attrs, in order.
  name_scope agents = {};
  name_scope streams = {};
  std::vector<std::string> actions = {}; ///< In order. Empty for all.
  rate_limit request_rate = {};
  rate_limit event_rate = {};

  /// For a token that it has issued: whose events may be reported, and through which pipeline.
  std::string only_user = {};
  std::string only_pipeline = {};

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
