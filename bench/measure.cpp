#include "bench/measure.hpp"

#include "runtime/cli/child_process.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace troupe::bench {

double seconds_of(const std::function<void()>& work) {
  const instant start = read_steady_clock();
  work();
  return std::chrono::duration<double>{read_steady_clock() - start}.count();
}

std::string spread_of(const std::vector<double>& seconds) {
  return fmt::format("median {:.3f} ms, p99 {:.3f} ms, worst {:.1f} ms", median_of(seconds) * 1e3,
                     quantile_of(seconds, 0.99) * 1e3, quantile_of(seconds, 1) * 1e3);
}

double memory_mib(int process_id) {
  const std::string status = read_file(fmt::format("/proc/{}/status", process_id));
  const std::size_t found = status.find("RssAnon:");
  return found == std::string::npos ? 0 : std::stod(status.substr(found + 8)) / 1024;
}

double disk_bytes(const std::filesystem::path& folder) {
  std::uintmax_t bytes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator{folder}) {
    std::error_code failure;
    const std::uintmax_t size = entry.file_size(failure);
    bytes += failure ? 0 : size;
  }
  return static_cast<double>(bytes);
}

double quantile_of(std::vector<double> figures, double share) {
  const auto place =
      std::min(static_cast<std::ptrdiff_t>(static_cast<double>(figures.size()) * share), std::ssize(figures) - 1);
  std::ranges::nth_element(figures, figures.begin() + place);
  return *(figures.begin() + place);
}

duration trial_of(duration usual) { return std::getenv("BENCH_QUICK") != nullptr ? usual / 6 : usual; }

bool stays_under(std::string_view what, double figure, double bound) {
  fmt::print("  {}: {:.2f}, target under {:.2f}{}\n", what, figure, bound, figure < bound ? "" : "  MISSED");
  return figure < bound;
}

bool meets(std::string_view what, double figure, double least) {
  fmt::print("  {}: {:.2f}, target {:.2f}{}\n", what, figure, least, figure < least ? "  MISSED" : "");
  return figure >= least;
}

} // namespace troupe::bench
