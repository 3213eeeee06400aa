#pragma once

#include "schemas/clock.hpp"

#include <functional>
#include <string>
#include <vector>

namespace troupe::bench {

double seconds_of(const std::function<void()>& work);

/// The median, the 99th percentile and the worst of some times, as text.
std::string spread_of(std::vector<double> seconds);

/// What a process holds beside its mapped files, or 0 once it has ended.
double memory_mib(int process_id);

double median_of(std::vector<double> figures);

/// Prints a figure beside its target, and returns whether it is met.
bool meets(std::string_view what, double figure, double least);

} // namespace troupe::bench
