#include "runtime/gateway/partition_files.hpp"

#include "runtime/store/data_folder.hpp"
#include "schemas/limits.hpp"

#include <zlib.h>

#include <fstream>
#include <set>

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t most_unwritten_bytes = 32 * mib;

void require(const std::error_code& failure, const fs::path& path) {
  if (failure)
    refuse(error_code::unavailable, "cannot write {}: {}", printable(path.string()), failure.message());
}

void require(bool is_done, const fs::path& path) {
  if (!is_done)
    require(std::error_code{errno == 0 ? EIO : errno, std::generic_category()}, path);
}

void make_folder(const fs::path& path) {
  std::error_code failure;
  fs::create_directories(path, failure);
  require(failure, path);
}

void move_into_place(const fs::path& from, const fs::path& to) {
  std::error_code failure;
  fs::rename(from, to, failure);
  require(failure, to);
}

} // namespace

partition_files::partition_files(fs::path folder, std::string series, std::uint64_t nonce)
    : folder_{std::move(folder)}, series_{std::move(series)},
      staging_{folder_ / "_staging" / fmt::format("{:016x}", nonce)} {
  if (std::string found; std::ifstream{folder_ / "_series"} >> found && found != series_)
    refuse(error_code::unavailable,
           "{} has the files of another cluster, or of an export that spelt `folder` otherwise; to add all events to "
           "them even so, delete its _series",
           printable(folder_.string()));
  std::error_code ignored;
  // Moved first, or their writer might make a file again that had lost its start.
  const fs::path leftovers = folder_ / "_leftovers";
  fs::remove_all(leftovers, ignored);
  fs::rename(staging_.parent_path(), leftovers, ignored);
  fs::remove_all(leftovers, ignored);
  make_folder(staging_);
}

partition_files::~partition_files() {
  std::error_code ignored;
  fs::remove_all(staging_, ignored);
  fs::remove(staging_.parent_path(), ignored);
}

void partition_files::add(day date, int hour, std::string_view line) {
  partitions_.try_emplace({date, hour}, partition{partitions_.size()}).first->second.unwritten += line;
  unwritten_bytes_ += line.size();
  if (unwritten_bytes_ > most_unwritten_bytes)
    write_out();
}

void partition_files::write_out() {
  for (auto& [when, each] : partitions_) {
    const std::string lines = std::exchange(each.unwritten, {});
    if (lines.empty())
      continue;
    const fs::path path = staging_ / std::to_string(each.number);
    gzFile file = gzopen(path.c_str(), "ab1e");
    require(file != nullptr, path);
    const bool is_written = gzfwrite(lines.data(), lines.size(), 1, file) == 1;
    require(gzclose(file) == Z_OK && is_written, path);
  }
  unwritten_bytes_ = 0;
}

void partition_files::finish() {
  write_out();
  for (const auto& each : partitions_)
    sync_path(staging_ / std::to_string(each.second.number));
}

void partition_files::replace(const std::string& name, std::string_view content) const {
  const fs::path draft = staging_ / "draft";
  require(static_cast<bool>(std::ofstream{draft} << content << std::flush), draft);
  sync_path(draft);
  move_into_place(draft, folder_ / name);
}

void partition_files::publish(std::string_view schema, std::uint64_t round) {
  replace("_series", series_ + '\n');
  replace("_schema.json", schema);
  const std::string name = fmt::format("part-{:08}-{}.jsonl.gz", round, series_);
  std::set<fs::path> changed{folder_};
  for (const auto& [when, each] : partitions_) {
    const fs::path home = folder_ / ("dt=" + calendar{}.format(when.first)) / fmt::format("hour={:02}", when.second);
    make_folder(home);
    move_into_place(staging_ / std::to_string(each.number), home / name);
    changed.insert({home, home.parent_path()});
  }
  for (const fs::path& each : changed)
    sync_path(each);
}

} // namespace troupe
