#pragma once

#include "runtime/gateway/importer.hpp"

namespace troupe {

/// Imports a file from its start, then what is added to it, and then each file that takes its name,
/// until `should_stop`. Starting again is safe, since rows get the same ids. With a `bookmark` file, those that were
/// stored are not even sent again. Returns why it cannot go on, if it cannot. Throws a refusal if the node fails.
std::optional<std::string> follow_file(const std::filesystem::path& path, const pipeline_reading& pipeline,
                                       importer& into, const std::function<bool()>& should_stop,
                                       const std::filesystem::path& bookmark = {});

} // namespace troupe
