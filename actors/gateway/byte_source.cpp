#include "actors/gateway/byte_source.hpp"

#include "schemas/encoding.hpp"
#include "schemas/limits.hpp"

#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

namespace troupe {
namespace {

constexpr std::size_t piece_bytes = 256 * kib;

class memory_source final : public byte_source {
public:
  explicit memory_source(std::string_view bytes) : bytes_{bytes} {}
  std::string_view read() override { return std::exchange(bytes_, {}); }

private:
  std::string_view bytes_;
};

/// zlib passes on what is not gzip as it is.
class file_source final : public byte_source {
public:
  explicit file_source(const std::filesystem::path& file)
      : file_{file == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(file.c_str(), "rbe"), gzclose} {
    if (!file_)
      refuse("cannot be opened: {}", std::generic_category().message(errno));
    std::error_code unknown_size;
    if (const std::uintmax_t size = std::filesystem::file_size(file, unknown_size); !unknown_size)
      file_bytes_ = size;
    unread_ = read_raw();
    if (unread_.starts_with("\x28\xb5\x2f\xfd"))
      zstd_.reset(ZSTD_createDStream());
  }

  std::string_view read() override {
    if (!zstd_)
      return unread_.empty() ? read_raw() : std::exchange(unread_, {});
    unpacked_.resize(piece_bytes);
    while (true) {
      const bool is_at_end = unread_.empty() && (unread_ = read_raw()).empty();
      if (is_at_end && is_frame_whole_)
        return {};
      ZSTD_inBuffer in{unread_.data(), unread_.size(), 0};
      ZSTD_outBuffer out{unpacked_.data(), unpacked_.size(), 0};
      const std::size_t status = ZSTD_decompressStream(zstd_.get(), &out, &in);
      if (ZSTD_isError(status) != 0 || (is_at_end && out.pos == 0 && status != 0))
        refuse("cannot be read to its end: {}", is_at_end ? "unexpected end of file" : ZSTD_getErrorName(status));
      unread_.remove_prefix(in.pos);
      is_frame_whole_ = status == 0;
      if (out.pos > 0)
        return {unpacked_.data(), out.pos};
    }
  }

  std::optional<double> progress() const override {
    if (file_bytes_ == 0)
      return std::nullopt;
    return std::min(1.0, static_cast<double>(gzoffset(file_.get())) / static_cast<double>(file_bytes_));
  }

private:
  std::string_view read_raw() {
    const int got = gzread(file_.get(), raw_.data(), static_cast<unsigned>(raw_.size()));
    int status = Z_OK;
    const std::string_view problem = gzerror(file_.get(), &status);
    if (got <= 0 && status != Z_OK)
      refuse("cannot be read to its end:{}", problem.substr(problem.rfind(':') + 1));
    return {raw_.data(), static_cast<std::size_t>(got)};
  }

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::unique_ptr<ZSTD_DStream, std::size_t (*)(ZSTD_DStream*)> zstd_{nullptr, ZSTD_freeDStream};
  std::uintmax_t file_bytes_ = 0;
  std::string raw_ = std::string(piece_bytes, '\0');
  std::string unpacked_;
  std::string_view unread_;
  bool is_frame_whole_ = false;
};

class decoding_source final : public byte_source {
public:
  decoding_source(std::unique_ptr<byte_source> bytes, const std::string& encoding)
      : bytes_{std::move(bytes)}, converter_{encoding, utf8} {}

  std::string_view read() override {
    for (text_.clear(); text_.empty();) {
      const std::string_view piece = bytes_->read();
      if (piece.empty())
        return std::exchange(cut_off_, {}).empty() ? "" : "\xff";
      std::string_view rest = cut_off_.append(piece);
      converter_.convert(rest, text_);
      cut_off_.erase(0, cut_off_.size() - rest.size());
    }
    return text_;
  }

  std::optional<double> progress() const override { return bytes_->progress(); }

private:
  std::unique_ptr<byte_source> bytes_;
  transcoder converter_;
  std::string cut_off_;
  std::string text_;
};

} // namespace

std::unique_ptr<byte_source> open_file(const std::filesystem::path& file) {
  return std::make_unique<file_source>(file);
}

std::unique_ptr<byte_source> bytes_in(std::string_view memory) { return std::make_unique<memory_source>(memory); }

std::unique_ptr<byte_source> decoded(std::unique_ptr<byte_source> bytes, const std::string& encoding) {
  return encoding.empty() ? std::move(bytes) : std::make_unique<decoding_source>(std::move(bytes), encoding);
}

} // namespace troupe
