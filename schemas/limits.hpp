#pragma once

#include <cstddef>

namespace troupe {

constexpr std::size_t kib = 1024;
constexpr std::size_t mib = 1024 * kib;
constexpr std::size_t gib = 1024 * mib;

/// The limits that docs/protocol.md states.
namespace limits {

constexpr std::size_t request_bytes = 16 * mib;
constexpr std::size_t stranger_request_bytes = 4 * kib; ///< Before `auth`.
constexpr std::size_t user_request_bytes = 256 * kib;   ///< With a user's token.
constexpr std::size_t token_bytes = 2 * kib;
constexpr std::size_t nesting = 32;
constexpr std::size_t id_bytes = 256;
constexpr std::size_t event_bytes = 64 * kib;
constexpr std::size_t events_per_put = 1'000'000;
constexpr std::size_t events_per_trial = 1000;
constexpr std::size_t expanded_bytes = 64 * mib; ///< A batch after its transforms, or an answer.
constexpr std::size_t users_per_query = 100'000;
constexpr std::size_t query_bytes = 64 * kib; ///< Its `where`, or its list of actions.
constexpr std::size_t events_per_page = 10'000;
constexpr std::size_t rows_per_batch = 100'000;
constexpr std::size_t batch_row_bytes = mib;
constexpr std::size_t users_per_delete = 10'000;
constexpr std::size_t groups = 100'000; ///< Of a search, or different paths.
constexpr std::size_t steps = 16;       ///< Of a funnel or a path.
constexpr std::int64_t items_per_read = 10'000;
constexpr std::size_t read_bytes = 4 * mib; ///< A page, or a read of a stream, ends once it has this much.
constexpr std::size_t commands_per_run = 1000;
constexpr std::size_t host_line_bytes = 64 * kib;
constexpr std::size_t host_reply_bytes = mib; ///< One of many lines or frames.
constexpr std::int64_t pages_per_command = 100;
constexpr std::size_t pattern_bytes = 4 * kib;
constexpr std::size_t table_bytes = 256 * mib;
constexpr std::size_t terminals = 50'000; ///< In one file.
constexpr std::size_t nodes = 64;

} // namespace limits
} // namespace troupe
