#include "runtime/observe/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace troupe {
namespace {

void measure_process(measurements& out) {
  double size = 0;
  double resident = 0;
  double of_files = 0;
  std::ifstream{"/proc/self/statm"} >> size >> resident >> of_files;
  const auto page = static_cast<double>(getpagesize());
  std::error_code ignored;
  const auto files = std::distance(std::filesystem::directory_iterator{"/proc/self/fd", ignored}, {});
  out.push_back({"process_resident_memory_bytes", "Resident memory, with the mapped files that the kernel can drop.",
                 resident * page});
  out.push_back({"troupe_heap_bytes", "Resident memory, without those files.", (resident - of_files) * page});
  out.push_back({"process_open_fds", "Open files and sockets.", static_cast<double>(files)});
  out.push_back({"process_cpu_seconds_total", "Processor time.", static_cast<double>(std::clock()) / CLOCKS_PER_SEC});
}

prometheus::MetricFamily histograms_of(const command_stats& commands) {
  prometheus::MetricFamily family{
      "troupe_request_seconds", "From reading a request to answering it.", prometheus::MetricType::Histogram, {}};
  for (const command_stats::timing& each : commands.timings()) {
    prometheus::ClientMetric& added = family.metric.emplace_back();
    added.label = {{"command", std::string{each.command}}};
    added.histogram.sample_sum = each.sum.count();
    for (std::size_t index = 0; index < each.counts.size(); ++index)
      added.histogram.bucket.push_back({added.histogram.sample_count += each.counts.at(index),
                                        index < command_stats::bounds.size()
                                            ? std::chrono::duration<double>{command_stats::bounds.at(index)}.count()
                                            : std::numeric_limits<double>::infinity()});
  }
  return family;
}

} // namespace

std::string render_metrics(measurements given, const command_stats& commands) {
  commands.measure(given);
  measure_process(given);
  std::ranges::stable_sort(given, {}, &measurement::name);
  std::vector families{histograms_of(commands)};
  for (const measurement& each : given) {
    if (families.back().name != each.name)
      families.push_back(
          {std::string{each.name},
           std::string{each.help},
           each.name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge,
           {}});
    prometheus::ClientMetric& added = families.back().metric.emplace_back();
    added.counter.value = added.gauge.value = each.amount;
    for (const auto& [name, content] : each.labels)
      added.label.push_back({name, content});
  }
  return prometheus::TextSerializer{}.Serialize(families);
}

} // namespace troupe
