#pragma once

#include <cstddef>
#include <cstdint>

namespace troupe::bench {

/// Each prints its figures. Those with targets return whether they are met.
bool compare_ingest(std::size_t nodes);
bool compare_requests(std::uint64_t events, std::uint32_t users);
bool time_steady_load();
bool time_many_users();
bool time_one_large_user();
bool time_many_features();
bool time_failovers(bool by_partition);
bool saturate();
void time_reads_under_load();
bool time_import(std::uint64_t rows);
bool time_rewards();
bool time_overload();
bool soak();
bool time_queries(std::uint64_t events, std::uint64_t users, bool with_bulk_jobs);
void measure_intent();
bool time_terminals();
bool time_conversations();
void time_doors();

} // namespace troupe::bench
