#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// The commands that one request asks to have sent.
struct order {
  struct step {
    std::string command;
    std::optional<pattern> expect = {};
    std::int64_t pages = 1;
  };

  /// Takes the fields of `terminal.send` or `terminal.run`. Throws a refusal.
  static order read(const field& request);

  /// Both count every page that may be followed.
  std::int64_t most_commands() const;
  std::int64_t most_cost(const host_definition& host) const;
  bool is_paged() const { return most_commands() > std::ssize(steps); }

  /// Throws `bad_request` if the host could not be sent it.
  void check_form(const host_definition& host) const;
  /// The first step that the service may not send, and why.
  std::optional<std::pair<const step*, std::string>> forbidden(const host_definition& host,
                                                               const service_definition& caller) const;

  std::vector<step> steps;
  std::optional<duration> timeout = {};
  bool is_run = false;
  bool stops_on_error = false;
};

/// As `order::check_form` and `order::forbidden`, but throws `denied`, and tells the caller's profile.
void check_order(front& node, const order& asked, const host_definition& host, const service_definition& caller,
                 std::string_view agent_id, std::string_view terminal_no);

} // namespace troupe
