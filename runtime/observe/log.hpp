#pragma once

#include <string>
#include <string_view>

namespace troupe {

/// Call before any thread starts. Each line is then a JSON object, which names the node.
void log_as_json(std::string node);

/// Each writes one line to standard error. Users' text must have been made printable. `fields` is a packed map
/// of what the message says, for the JSON form.
void log_info(std::string_view message, std::string_view fields = {});
void log_warning(std::string_view message, std::string_view fields = {});

} // namespace troupe
