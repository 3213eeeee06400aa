#include "runtime/observe/log.hpp"

#include "schemas/json.hpp"
#include "schemas/packer.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

namespace troupe {
namespace {

struct destination {
  destination() { logger.set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %l %v"); }

  spdlog::logger logger{"troupe", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
  std::optional<std::string> json_node;
};

destination& output() {
  static destination made;
  return made;
}

void write_line(spdlog::level::level_enum level, std::string_view message, std::string_view fields) {
  destination& to = output();
  if (!to.json_node)
    return to.logger.log(level, message);
  collector members;
  members.add().put_all("node", *to.json_node);
  members.add().put_all("message", message);
  for (const auto [key, content] : (fields.empty() ? value{} : value{fields}).members())
    members.add().put_all(key, content);
  // The pattern has opened the object.
  to.logger.log(level, to_json(value{members.as_map().c_str()}).substr(1));
}

} // namespace

void log_as_json(std::string node) {
  output().logger.set_pattern(R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l",%v)");
  output().json_node = std::move(node);
}

void log_info(std::string_view message, std::string_view fields) { write_line(spdlog::level::info, message, fields); }
void log_warning(std::string_view message, std::string_view fields) {
  write_line(spdlog::level::warn, message, fields);
}

} // namespace troupe
