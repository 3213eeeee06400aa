#pragma once

#include "schemas/packer.hpp"
#include "schemas/placement.hpp"
#include "schemas/service.hpp"

namespace troupe {

constexpr kind_id terminal_kind_id{2};
constexpr kind_id pool_kind_id{3};
constexpr kind_id receipt_kind_id{4};
constexpr kind_id allowance_kind_id{5};

/// A message to a terminal is a list of one of these and, where they apply, the fields of the
/// command, the calling service, whether its priority is high, and the quota that it needs.
enum class terminal_verb : std::uint8_t { acquire, run, send, renew, release, describe, report, follow };

/// A message to a pool is a list that starts with one of these.
enum class pool_verb : std::uint8_t {
  report, ///< Then a `terminal_report`.
  find,   ///< Then when the caller came, how long it will still wait, and a `wish`.
};

/// What a terminal could do for a caller.
struct capacity {
  static capacity read(value packed) {
    return {packed.item(0).integer(), packed.item(1).integer(), packed.item(2).integer(), moment_of(packed.item(3))};
  }
  std::string packed() const { return pack_list(headroom, longest_run, lasting, lasting_until); }
  bool operator==(const capacity&) const = default;

  std::int64_t headroom = 0;    ///< 0 unless it is free.
  std::int64_t longest_run = 0; ///< The most that it could send with no long wait.
  std::int64_t lasting = 0;     ///< What daily and monthly limits leave to holders.
  moment lasting_until = doomsday;
};

/// What a terminal tells its pool whenever it changes.
struct terminal_report {
  static terminal_report read(value packed) {
    sequence in{packed.packed().substr(1)};
    return {std::string{in.take().text()}, in.take().natural(),       in.take().boolean(),
            in.take().boolean(),           capacity::read(in.take()), capacity::read(in.take())};
  }
  std::string packed() const {
    return pack_list(terminal_no, claims, logged_in, in_service, raw{ordinary.packed()}, raw{full.packed()});
  }
  bool operator==(const terminal_report&) const = default;

  bool is_free() const { return full.headroom > 0; }
  const capacity& at(priority level) const { return level == priority::high ? full : ordinary; }

  std::string terminal_no;
  std::uint64_t claims = 0; ///< Changes with each attempt to borrow it, granted or not.
  bool logged_in = false;
  bool in_service = false; ///< Logged in, or trying to be.
  capacity ordinary = {};  ///< Without the reserved quota.
  capacity full = {};
};

/// Which terminals would do for a caller.
struct wish {
  static wish read(value packed) {
    wish made{enum_of<priority>(packed.item(0)), packed.item(1).integer(), std::string{packed.item(2).text()}};
    for (const value tag : packed.item(3).items())
      made.tags.emplace_back(tag.text());
    return made;
  }
  std::string packed() const { return pack_list(level, cost, terminal_no, tags); }
  auto operator<=>(const wish&) const = default;

  bool takes(const terminal_definition& terminal) const {
    return (terminal_no.empty() || terminal_no == terminal.terminal_no) && terminal.has_tags(tags);
  }

  priority level;
  std::int64_t cost;
  std::string terminal_no = {};
  std::vector<std::string> tags = {};
};

} // namespace troupe
