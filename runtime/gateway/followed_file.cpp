#include "runtime/gateway/followed_file.hpp"

#include "schemas/hash.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <deque>
#include <fstream>
#include <thread>

namespace troupe {
namespace {

/// A writer may go on with the old file for a moment after it was renamed.
constexpr duration rotation_grace = 2s;

/// Ends a read without an end of file, which would make a row of half a line.
struct following_stopped {};

/// The files that have had one name, one after the other. `read` gives an end after each.
class rotating_file final : public byte_source {
public:
  rotating_file(std::filesystem::path path, std::function<void()> on_idle)
      : path_{std::move(path)}, on_idle_{std::move(on_idle)} {}

  std::string_view read() override {
    for (const instant idle_since = read_steady_clock(); !has_ended_; std::this_thread::sleep_for(20ms)) {
      open_if_new();
      const bool is_left =
          files_.size() > 1 && read_steady_clock() >= std::max(idle_since, opened_at_) + rotation_grace;
      struct stat status {};
      if (!files_.empty() && fstat(files_.front().get(), &status) == 0 &&
          (status.st_size < offset_ || !has_same_start()))
        break;
      const ssize_t got = files_.empty() ? 0 : pread(files_.front().get(), buffer_.data(), buffer_.size(), offset_);
      if (got < 0)
        refuse("cannot be read: {}", system_problem());
      if (got > 0) {
        const std::string_view piece{buffer_.data(), static_cast<std::size_t>(got)};
        start_ += piece.substr(0, start_bytes - start_.size());
        offset_ += got;
        return piece;
      }
      on_idle_();
      if (is_left) {
        files_.pop_front();
        break;
      }
    }
    has_ended_ = true;
    return {};
  }

  off_t offset() const { return offset_; }

  /// Tells the present file from another, by the bytes that end at a place in it.
  std::uint64_t mark_at(off_t end) {
    open_if_new();
    std::string bytes(std::min(static_cast<std::size_t>(end), 4 * kib), '\0');
    const bool is_read = !files_.empty() && pread(files_.front().get(), bytes.data(), bytes.size(),
                                                  end - std::ssize(bytes)) == std::ssize(bytes);
    return is_read ? hash_of(bytes) : 0;
  }

  void start_next() {
    has_ended_ = false;
    start_.clear();
    offset_ = 0;
  }

private:
  static constexpr std::size_t start_bytes = kib;

  void open_if_new() {
    struct stat named {};
    struct stat newest {};
    if (stat(path_.c_str(), &named) != 0 || (!files_.empty() && fstat(files_.back().get(), &newest) == 0 &&
                                             named.st_ino == newest.st_ino && named.st_dev == newest.st_dev))
      return;
    opened_at_ = read_steady_clock();
    if (descriptor opened{open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)})
      files_.push_back(std::move(opened));
    else if (errno != ENOENT)
      refuse("cannot be opened: {}", system_problem());
  }

  /// A file that was cut to nothing may have grown past the offset again already.
  bool has_same_start() const {
    std::string now(start_.size(), '\0');
    return pread(files_.front().get(), now.data(), now.size(), 0) == std::ssize(now) && now == start_;
  }

  std::filesystem::path path_;
  std::function<void()> on_idle_;
  std::deque<descriptor> files_;
  instant opened_at_; ///< The newest of them.
  off_t offset_ = 0;
  std::string start_;
  bool has_ended_ = false;
  std::string buffer_ = std::string(256 * kib, '\0');
};

/// How far a file has been stored. One that is lost or out of date only has rows sent again.
struct reading_place {
  off_t offset = 0;
  std::uint64_t mark = 0;
  std::uint64_t rows = 0;
};

/// Lets a source be decoded afresh for each file, and stopped between reads.
class borrowed_source final : public byte_source {
public:
  borrowed_source(byte_source& lent, const std::function<bool()>& should_stop)
      : lent_{lent}, should_stop_{should_stop} {}
  std::string_view read() override { return should_stop_() ? throw following_stopped{} : lent_.read(); }

private:
  byte_source& lent_;
  const std::function<bool()>& should_stop_;
};

} // namespace

std::optional<std::string> follow_file(const std::filesystem::path& path, const pipeline_reading& pipeline,
                                       importer& into, const std::function<bool()>& should_stop,
                                       const std::filesystem::path& bookmark) {
  if (!pipeline.parse.time && !pipeline.parse.id)
    return "cannot be followed without `id` or a column for `time`, since a row that repeats an earlier file's would "
           "be lost";
  reading_place kept;
  std::ifstream{bookmark} >> kept.offset >> kept.mark >> kept.rows;
  std::uint64_t earlier_rows = into.so_far().rows;
  rotating_file files{path, [&] {
                        into.flush();
                        if (!bookmark.empty() && files.offset() != kept.offset) {
                          kept = {files.offset(), files.mark_at(files.offset()), into.so_far().rows - earlier_rows};
                          std::ofstream{bookmark} << kept.offset << ' ' << kept.mark << ' ' << kept.rows << '\n';
                        }
                        if (should_stop())
                          throw following_stopped{};
                      }};
  if (kept.mark == 0 || files.mark_at(kept.offset) != kept.mark)
    kept = {};
  try {
    while (true) {
      auto problem = into.import(
          path, *decoded(std::make_unique<borrowed_source>(files, should_stop), pipeline.parse.dialect.encoding),
          kept.rows);
      if (problem && !problem->starts_with("is empty"))
        return problem;
      files.start_next();
      earlier_rows = into.so_far().rows;
      kept = {};
    }
  } catch (const following_stopped&) {
    into.flush();
    return std::nullopt;
  }
}

} // namespace troupe
