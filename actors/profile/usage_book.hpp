#pragma once

#include "actors/profile/items.hpp"
#include "actors/rows/sorted_rows.hpp"

namespace troupe {

/// One host command, as its caller's profile has it.
struct usage_entry {
  std::string_view agent_id = {};
  std::string_view terminal_no = {}; ///< Empty if it was denied before one was chosen.
  std::string verb = {};
  std::string command = {};
  std::string_view outcome = {};
  std::int64_t cost = 0;
  std::chrono::microseconds latency = {};
};

/// Sums of host commands.
struct usage_figures {
  static usage_figures read(value packed);
  std::string packed() const { return pack_list(commands, cost, errors, unknown, denied, microseconds); }
  usage_figures& operator+=(const usage_figures& more);

  std::int64_t commands = 0;
  std::int64_t cost = 0;
  std::int64_t errors = 0;
  std::int64_t unknown = 0;
  std::int64_t denied = 0;
  std::int64_t microseconds = 0;
};

/// Stored in questions by number.
enum class usage_key : std::uint8_t { terminal, agent, service, day };

inline address usage_address(std::string_view service) {
  return {profile_kind_id, fmt::format("{}{}", reserved_prefix, service)};
}

/// A service's host commands, summed by day and terminal, so that a report need not read them all.
/// The sums outlive the events.
class usage_book {
public:
  /// Pieces for `context::emit`. `id` must be new.
  static std::string pack_entry(const usage_entry& entry, std::uint64_t id, moment time, const definitions& defs);
  static std::string pack_caller(std::string_view service) { return pack(profile_item::caller, service); }
  /// The message that `answer_for` takes the second item of. `agent_id` may be empty.
  static std::string question(day first, day last, usage_key by, std::string_view agent_id);

  void restore(value saved);
  void save(context& host, snapshot& out);
  std::size_t memory() const { return sizeof *this + sums_.memory(); }

  void add(context& host, day date, const stored_event& command);
  void add_caller(std::string_view service) { callers_.emplace(service); }
  /// A list of the callers that it knows, and a map of figures by a packed list that names each group.
  std::string answer_for(context& host, value asked);

private:
  sorted_rows sums_{'u'}; ///< By day, then agent and terminal.
  std::set<std::string, std::less<>> callers_;
};

} // namespace troupe
