#pragma once

#include <cstddef>

namespace troupe::bench {

/// Each prints its figures. Those with targets return whether they are met.
bool compare_profiles(std::size_t events, std::size_t users, int rounds, std::size_t nodes = 1);
bool time_failovers(bool by_partition);
bool saturate();
void time_reads_under_load();
void time_import();
bool time_terminals();
bool time_conversations();

} // namespace troupe::bench
