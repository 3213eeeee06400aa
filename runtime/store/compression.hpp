#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace troupe {

/// One zstd frame, made quickly.
std::string compressed(std::string_view content);

/// Whether it starts as such a frame does.
bool is_compressed(std::string_view bytes);

/// Nothing if it is no whole frame, or holds more than 1 GiB.
std::optional<std::string> decompressed(std::string_view frame);

} // namespace troupe
