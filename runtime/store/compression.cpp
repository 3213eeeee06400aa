#include "runtime/store/compression.hpp"

#include "schemas/limits.hpp"

#include <zstd.h>

#include <memory>

namespace troupe {

std::string compressed(std::string_view content) {
  thread_local const std::unique_ptr<ZSTD_CCtx, std::size_t (*)(ZSTD_CCtx*)> state{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string frame(ZSTD_compressBound(content.size()), '\0');
  const std::size_t size =
      state ? ZSTD_compressCCtx(state.get(), frame.data(), frame.size(), content.data(), content.size(), 1) : 0;
  // With that much room, only a lack of memory makes it fail.
  if (size == 0 || ZSTD_isError(size) != 0)
    throw std::bad_alloc{};
  frame.resize(size);
  return frame;
}

bool is_compressed(std::string_view bytes) { return bytes.starts_with("\x28\xb5\x2f\xfd"); }

std::optional<std::string> decompressed(std::string_view frame) {
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > gib)
    return std::nullopt;
  std::string content(size, '\0');
  if (ZSTD_decompress(content.data(), content.size(), frame.data(), frame.size()) != size)
    return std::nullopt;
  return content;
}

} // namespace troupe
