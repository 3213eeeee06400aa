#pragma once

#include <cstddef>
#include <cstdint>

namespace troupe::bench {

/// Each prints its figures. Those with targets return whether they are met.
bool compare_profiles(std::size_t events, std::size_t users, int rounds, std::size_t nodes = 1);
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
