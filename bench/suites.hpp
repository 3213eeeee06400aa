#pragma once

#include <cstddef>

namespace troupe::bench {

/// Each prints its figures. The first returns whether its targets are met.
bool compare_profiles(std::size_t events, std::size_t users, int rounds);
void time_reads_under_load();
void time_import();
void time_terminals();

} // namespace troupe::bench
