#include "actors/terminal/drivers/line.hpp"

#include "schemas/limits.hpp"

namespace troupe {

std::optional<std::string> line_driver::flaw_in(std::string_view command) {
  if (command.find_first_of("\r\n") != std::string_view::npos)
    return "has a line break, which would start a second command";
  if (command.size() > limits::host_line_bytes)
    return fmt::format("is longer than {} KiB", limits::host_line_bytes / kib);
  return std::nullopt;
}

std::string line_driver::encode(std::string_view command) { return std::string{command} + "\r\n"; }

std::optional<std::string> line_driver::take(std::string_view bytes) {
  const std::size_t end = bytes.find('\n');
  pending_ += bytes.substr(0, end);
  if (pending_.size() > limits::host_line_bytes + 1)
    refuse("the host's reply is longer than {} KiB", limits::host_line_bytes / kib);
  if (end == std::string_view::npos)
    return std::nullopt;
  std::string line = std::exchange(pending_, bytes.substr(end + 1));
  if (line.ends_with('\r'))
    line.pop_back();
  return line;
}

} // namespace troupe
