#pragma once

#include "schemas/clock.hpp"

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace troupe::bench {

double seconds_of(const std::function<void()>& work);

/// The median, the 99th percentile and the worst of some times, as text.
std::string spread_of(const std::vector<double>& seconds);

/// What a process holds beside its mapped files, or 0 once it has ended.
double memory_mib(int process_id);

double disk_bytes(const std::filesystem::path& folder);

/// `share` is from 0 to 1.
double quantile_of(std::vector<double> figures, double share);
inline double median_of(std::vector<double> figures) { return quantile_of(std::move(figures), 0.5); }

/// The length of a timed run, or a sixth of it if BENCH_QUICK is set.
duration trial_of(duration usual);

/// Both print a figure beside its target, and return whether it is met.
bool meets(std::string_view what, double figure, double least);
bool stays_under(std::string_view what, double figure, double bound);

} // namespace troupe::bench
