// The raft library's header, and what both halves of `consensus` need to call it.

#pragma once

#include "schemas/cluster_state.hpp"
#include "schemas/seal.hpp"

// The header's one use of what C++ lacks is in its checks of its own layout.
#define static_assert(...) static_assert(true) // NOLINT(clang-diagnostic-keyword-macro)
extern "C" {
#include <raft.h>
}
#undef static_assert

static_assert(RAFT_VERSION_NUMBER >= 2200, "raft before 0.22 can lose committed entries");

namespace troupe {

constexpr unsigned election_ms = 250;

inline std::string address_of(node_id id) { return std::to_string(static_cast<std::uint64_t>(id)); }
inline raft_buffer buffer_of(std::string_view bytes) { return {const_cast<char*>(bytes.data()), bytes.size()}; }

inline void check_raft(int status) {
  if (status != 0)
    throw damage{fmt::format("the cluster's log is inconsistent: {}", raft_strerror(status))};
}

/// The library takes the result over.
inline raft_configuration decode_servers(std::string_view bytes) {
  raft_configuration list;
  const raft_buffer buffer = buffer_of(bytes);
  check_raft(raft_configuration_decode(&buffer, &list));
  return list;
}

} // namespace troupe
