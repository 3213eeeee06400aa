#include "runtime/cli/backup_file.hpp"

#include "runtime/cli/wiring.hpp"
#include "runtime/cluster/backup_commands.hpp"
#include "runtime/store/compression.hpp"
#include "runtime/store/snapshot_keys.hpp"
#include "schemas/seal.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view magic = "troupe backup\n";
constexpr std::size_t block_bytes = mib;
constexpr std::size_t length_bytes = 4;

/// A block that is moved, or that follows a missing one, then fails its checksum.
std::string key_of_block(std::uint64_t number) { return sortable(number, 8); }

bool starts_as_backup(std::istream& file) {
  std::string start(magic.size(), '\0');
  return file.read(start.data(), std::ssize(start)) && start == magic;
}

[[noreturn]] void cannot_write(const fs::path& file) {
  refuse(error_code::unavailable, "cannot write {}: {}", printable(file.string()), system_problem());
}

/// A shelf with no node round it. What it flushes is written at once.
class lone_shelf {
public:
  explicit lone_shelf(database& snapshots)
      : writer_{snapshots}, index_{{snapshots, writer_, {}}},
        around_{kinds_, {}, snapshots, index_, readers_, problems_, 0, {}} {
    around_.save = [&snapshots](const auto& batch, const auto& then) {
      if (const auto failure = snapshots.write([&](database::changes& out) { put_batch(out, *batch); }))
        throw refusal{*failure};
      then();
    };
  }

  void put(shard_id shard, std::string_view entities) {
    shelve_entities(around_, saved_, shard, entities);
    if (saved_.is_full())
      saved_.flush();
  }

  void finish() {
    // An entity that is still marked as torn ceased to exist while it was being taken.
    for (const std::string& key : saved_.keys_with({static_cast<char>(snapshot_area::parked)}))
      if (saved_.get(key)) {
        saved_.erase_all(snapshot_key(snapshot_area::part, shard_in(key), address_in(key)));
        saved_.put(key, {});
      }
    saved_.flush();
  }

private:
  std::vector<kind> kinds_ = all_kinds();
  snapshot_writer writer_;
  term_index index_;
  work_pool readers_{0};
  warnings problems_;
  surroundings around_;
  shelf saved_{around_, [](task work) { work(); }};
};

} // namespace

backup_writer::backup_writer(fs::path file, std::string_view header)
    : file_{std::move(file)}, draft_{file_.string() + ".partial-XXXXXX"} {
  if (fs::exists(file_)) {
    std::ifstream earlier = fs::is_regular_file(file_) ? std::ifstream{file_} : std::ifstream{};
    if (!earlier.is_open() || !(fs::is_empty(file_) || starts_as_backup(earlier)))
      throw bad_usage{fmt::format("{} exists and is not a backup, so it is not replaced", printable(file_.string()))};
  }
  out_ = descriptor{mkostemp(draft_.data(), O_CLOEXEC)};
  if (!out_)
    cannot_write(file_);
  absl::Cleanup unless_begun = [this] { unlink(draft_.c_str()); };
  write(magic);
  write_block(header);
  std::move(unless_begun).Cancel();
}

backup_writer::~backup_writer() { unlink(draft_.c_str()); }

void backup_writer::write(std::string_view bytes) {
  bytes_ += bytes.size();
  while (!bytes.empty()) {
    const ssize_t written = ::write(out_.get(), bytes.data(), bytes.size());
    if (written < 0)
      cannot_write(file_);
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

void backup_writer::write_block(std::string_view content) {
  const std::string packed = compressed(content);
  const std::size_t size = packed.size();
  std::string block = sortable(seal_bytes + size, length_bytes);
  block.resize(length_bytes + seal_bytes + size);
  seal(&block[length_bytes], key_of_block(blocks_++), packed);
  write(block);
}

void backup_writer::add(shard_id shard, std::string_view entities) {
  if (!entities.empty())
    unwritten_.put_all(shard, blob{entities});
  if (unwritten_.size() < block_bytes)
    return;
  write_block(unwritten_.bytes());
  unwritten_.clear();
}

std::size_t backup_writer::finish() {
  if (unwritten_.size() > 0)
    write_block(unwritten_.bytes());
  write_block({});
  if (fsync(out_.get()) != 0 || std::rename(draft_.c_str(), file_.c_str()) != 0)
    cannot_write(file_);
  sync_path(fs::absolute(file_).parent_path());
  return bytes_;
}

backup_reader::backup_reader(const fs::path& file) : name_{printable(file.string())}, in_{file, std::ios::binary} {
  if (!in_)
    refuse(error_code::unavailable, "cannot read {}: {}", name_, system_problem());
  if (!fs::is_regular_file(file) || !starts_as_backup(in_))
    refuse("{} is not a backup that `troupe backup` wrote, or its start is damaged", name_);
  unread_ = fs::file_size(file) - magic.size();
  header_ = read_block();
  if (const std::int64_t format = value{header_}["format"].integer(); format > folder_format)
    refuse(error_code::unavailable, "{} has format {}, and this release reads format {}; run a newer troupe", name_,
           format, folder_format);
}

void backup_reader::fail(std::string_view problem) const {
  throw damage{fmt::format("{} is damaged: {}", name_, problem)};
}

std::string backup_reader::read(std::size_t count) {
  if (count > unread_)
    fail("it has been cut short");
  std::string bytes(count, '\0');
  if (!in_.read(bytes.data(), std::ssize(bytes)))
    refuse(error_code::unavailable, "cannot read {}: {}", name_, system_problem());
  unread_ -= count;
  return bytes;
}

std::string backup_reader::read_block() {
  const std::string sealed = read(detail::big_endian<std::uint32_t>(read(length_bytes).data()));
  std::string_view packed;
  try {
    packed = unseal(key_of_block(blocks_++), sealed);
  } catch (const damage&) {
    fail(fmt::format("block {} fails its checksum", blocks_));
  }
  std::optional<std::string> content = decompressed(packed);
  if (!content)
    fail(fmt::format("block {} cannot be decompressed", blocks_));
  if (content->empty() && unread_ > 0)
    fail("it goes on after its end");
  return std::move(*content);
}

bool backup_reader::is_readable_with(const secrets& known) const {
  return cipher::unlock(value{header_}["lock"].text(), known).has_value();
}

cluster_state backup_reader::state(const secrets& known) const {
  const cipher key = cipher::require(value{header_}["lock"].text(), known, name_);
  return cluster_state::read(key.decrypt(backup_label, value{header_}["catalog"].text()));
}

std::vector<stamp> backup_reader::unpack_into(database& snapshots) {
  std::vector<stamp> places(shard_count);
  lone_shelf saved{snapshots};
  for (std::string block = read_block(); !block.empty(); block = read_block())
    for (sequence in{block}; !in.done();) {
      const auto shard = enum_of<shard_id>(in.take());
      const std::string_view entities = in.take().text();
      stamp& last = places.at(index_of(shard));
      last = std::max(last, last_place_in(entities));
      saved.put(shard, entities);
    }
  saved.finish();
  return places;
}

} // namespace troupe
