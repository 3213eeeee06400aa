#pragma once

#include "schemas/packer.hpp"

namespace troupe {

/// What a terminal remembers across restarts.
struct terminal_record {
  /// What a journal item starts with. Stored by number.
  enum class item_type : std::uint8_t {
    ledger, ///< Then the packed quota.
    denial, ///< Then the revision that was denied, and the reason.
    login,
    logout, ///< Then when the terminal was created.
  };

  void restore(std::string_view state);
  void save(packer& out) const;
  void apply(std::string_view item);

  std::string ledger;
  std::optional<std::uint64_t> denied_revision; ///< An edit of the terminal ends the denial.
  std::string denial_reason;
  std::optional<std::uint64_t> logged_out_of; ///< A terminal that is added again logs in.
  std::uint64_t logins_asked = 0;
};

} // namespace troupe
