#include "runtime/observe/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace troupe {
namespace {

spdlog::logger& logger() {
  static spdlog::logger made = [] {
    spdlog::logger fresh{"troupe", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
    fresh.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l %v");
    return fresh;
  }();
  return made;
}

} // namespace

void log_info(std::string_view message) { logger().log(spdlog::level::info, message); }
void log_warning(std::string_view message) { logger().log(spdlog::level::warn, message); }

} // namespace troupe
