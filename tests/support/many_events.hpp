#pragma once

#include "runtime/store/database.hpp"
#include "schemas/packer.hpp"
#include "tests/support/test_node.hpp"

#include <fmt/format.h>

namespace troupe::testing {

/// Puts `each` views for each of the users u0, u1 and so on, an hour ago. View number N has the id eN and the target
/// sN.
inline void put_views(rpc_client client, int users, int each, int first = 0) {
  static const moment hour_ago = read_clocks().wall - 1h;
  collector events;
  for (int number = first; number < first + each; ++number)
    for (int user = 0; user < users; ++user)
      events.add().put_map("id", fmt::format("e{}", number), "user", fmt::format("u{}", user), "action", "view",
                           "target", fmt::format("s{}", number), "time", hour_ago + 1ms * number, "attrs",
                           raw{pack_map("price", number, "phone", "555")});
  client.call("event.put", pack_map("events", raw{events.as_list()}));
}

/// The keys and values of a data folder's snapshots that hold a text. Its node must have stopped.
inline int count_in_snapshots(const std::filesystem::path& data, std::string_view part) {
  int found = 0;
  database{data / "snapshots.mdb"}.scan(
      {}, std::string_view{"\0", 1}, [&](std::string_view key, std::string_view sealed) {
        // The index is purged later.
        found += !key.starts_with('x') && (contains(key, part) || contains(sealed, part)) ? 1 : 0;
        return true;
      });
  return found;
}

} // namespace troupe::testing
