#pragma once

#include "schemas/packer.hpp"
#include "schemas/placement.hpp"

namespace troupe {

constexpr kind_id terminal_kind_id{2};
constexpr kind_id pool_kind_id{3};

/// A message to a terminal is a list of one of these and the fields of the command, if any.
enum class terminal_verb : std::uint8_t { acquire, run, send, renew, release, describe, report };

/// A message to a pool is a list that starts with one of these.
enum class pool_verb : std::uint8_t {
  report, ///< Then a `terminal_report`.
  find,   ///< Then when the caller came, how long it will still wait, and how many commands it has.
};

/// What a terminal tells its pool whenever it changes.
struct terminal_report {
  static terminal_report read(value packed) {
    return {std::string{packed.item(0).text()}, packed.item(1).natural(), packed.item(2).boolean(),
            packed.item(3).boolean(),           packed.item(4).integer(), packed.item(5).integer(),
            moment_of(packed.item(6)),          packed.item(7).boolean(), packed.item(8).integer()};
  }
  std::string packed() const {
    return pack_list(terminal_no, claims, logged_in, free, headroom, lasting, lasting_until, in_service, longest_run);
  }
  bool operator==(const terminal_report&) const = default;

  std::string terminal_no;
  std::uint64_t claims = 0; ///< Changes with each attempt to borrow it, granted or not.
  bool logged_in = false;
  bool free = false;
  std::int64_t headroom = 0;
  std::int64_t lasting = 0; ///< The commands that daily and monthly limits leave to holders.
  moment lasting_until = doomsday;
  bool in_service = false;      ///< Logged in, or trying to be.
  std::int64_t longest_run = 0; ///< The most commands that it could send with no long wait.
};

} // namespace troupe
