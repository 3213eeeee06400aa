#include "bench/measure.hpp"

#include <fmt/core.h>

#include "runtime/cli/child_process.hpp"
#include <algorithm>

namespace troupe::bench {

double seconds_of(const std::function<void()>& work) {
  const instant start = read_steady_clock();
  work();
  return std::chrono::duration<double>{read_steady_clock() - start}.count();
}

std::string spread_of(std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  return fmt::format("median {:.3f} ms, p99 {:.3f} ms, worst {:.1f} ms", seconds[seconds.size() / 2] * 1e3,
                     seconds[seconds.size() * 99 / 100] * 1e3, seconds.back() * 1e3);
}

double memory_mib(int process_id) {
  const std::string status = read_file(fmt::format("/proc/{}/status", process_id));
  const std::size_t found = status.find("RssAnon:");
  return found == std::string::npos ? 0 : std::stod(status.substr(found + 8)) / 1024;
}

double median_of(std::vector<double> figures) {
  std::sort(figures.begin(), figures.end());
  return figures[figures.size() / 2];
}

bool meets(std::string_view what, double figure, double least) {
  fmt::print("  {}: {:.2f}, target {:.2f}{}\n", what, figure, least, figure < least ? "  MISSED" : "");
  return figure >= least;
}

} // namespace troupe::bench
