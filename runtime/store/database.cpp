#include "runtime/store/database.hpp"

#include "runtime/net/descriptor.hpp"
#include "runtime/observe/log.hpp"
#include "schemas/limits.hpp"
#include "schemas/seal.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <lmdb.h>
#include <unistd.h>

namespace troupe {
namespace {

constexpr std::size_t map_bytes = 4096 * gib;
/// Each survey may have a view open for each supervisor.
constexpr unsigned most_readers = 20'000;

struct lmdb_failure : std::exception {
  explicit lmdb_failure(int code) : status{code} {}
  int status;
};

void check_write(int status) {
  if (status != MDB_SUCCESS)
    throw lmdb_failure{status};
}

/// Returns whether there was a record.
bool check_read(int status) {
  if (status != MDB_SUCCESS && status != MDB_NOTFOUND)
    throw damage{fmt::format("the store cannot be read: {}", mdb_strerror(status))};
  return status == MDB_SUCCESS;
}

MDB_val to_lmdb(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }
std::string_view from_lmdb(const MDB_val& bytes) { return {static_cast<const char*>(bytes.mv_data), bytes.mv_size}; }

using transaction = std::unique_ptr<MDB_txn, void (*)(MDB_txn*)>;

transaction begin_reading(MDB_env* environment) {
  MDB_txn* begun = nullptr;
  check_read(mdb_txn_begin(environment, nullptr, MDB_RDONLY, &begun));
  return {begun, mdb_txn_abort};
}

} // namespace

void sync_path(const std::filesystem::path& path) {
  if (const descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)}; !file || fsync(file.get()) != 0)
    refuse(error_code::unavailable, "cannot sync {}: {}", path.string(), system_problem());
}

void database::changes::insert(std::string_view key, std::string_view content, unsigned flags) {
  MDB_val name = to_lmdb(key);
  MDB_val room{seal_bytes + content.size(), nullptr};
  check_write(mdb_put(transaction_, table_, &name, &room, flags | MDB_RESERVE));
  seal(static_cast<char*>(room.mv_data), key, content);
}

void database::changes::put(std::string_view key, std::string_view content) { insert(key, content, 0); }
void database::changes::append(std::string_view key, std::string_view content) { insert(key, content, MDB_APPEND); }

void database::changes::erase(std::string_view key) {
  MDB_val name = to_lmdb(key);
  if (const int status = mdb_del(transaction_, table_, &name, nullptr); status != MDB_NOTFOUND)
    check_write(status);
}

database::database(std::filesystem::path file, access wanted)
    : file_{std::move(file)}, environment_{nullptr, mdb_env_close} {
  open_file(wanted);
}

void database::open_file(access wanted) {
  try {
    MDB_env* made = nullptr;
    check_write(mdb_env_create(&made));
    environment_.reset(made);
    check_write(mdb_env_set_mapsize(made, map_bytes));
    check_write(mdb_env_set_maxreaders(made, most_readers));
    const unsigned limited = wanted == access::read_only ? MDB_RDONLY | MDB_NOLOCK : 0;
    check_write(mdb_env_open(made, file_.c_str(), MDB_NOSUBDIR | MDB_NOTLS | limited, 0600));
    // LMDB trusts the file's length, and would fault on reading past it.
    MDB_envinfo used{};
    MDB_stat pages{};
    check_write(mdb_env_info(made, &used));
    check_write(mdb_env_stat(made, &pages));
    if (file_bytes() < (used.me_last_pgno + 1) * pages.ms_psize)
      throw damage{fmt::format("{} is damaged: it has been cut short", file_.string())};
    check_write(mdb_dbi_open(begin_reading(made).get(), nullptr, 0, &table_));
  } catch (const lmdb_failure& failure) {
    refuse(error_code::unavailable, "cannot open {}: {}", file_.string(), mdb_strerror(failure.status));
  }
}

database::view::view(const database& source)
    : reading_{begin_reading(source.environment_.get())}, table_{source.table_} {}

std::optional<std::string> database::view::get(std::string_view key) const {
  MDB_val name = to_lmdb(key);
  MDB_val found{};
  if (!check_read(mdb_get(reading_.get(), table_, &name, &found)))
    return std::nullopt;
  return std::string{unseal(key, from_lmdb(found))};
}

void database::view::scan(std::string_view prefix, std::string_view from, visitor visit) const {
  MDB_cursor* opened = nullptr;
  check_read(mdb_cursor_open(reading_.get(), table_, &opened));
  const std::unique_ptr<MDB_cursor, void (*)(MDB_cursor*)> cursor{opened, mdb_cursor_close};
  MDB_val key = to_lmdb(std::max(prefix, from));
  MDB_val found{};
  for (MDB_cursor_op move = MDB_SET_RANGE; check_read(mdb_cursor_get(opened, &key, &found, move)); move = MDB_NEXT)
    if (!from_lmdb(key).starts_with(prefix) || !visit(from_lmdb(key), from_lmdb(found)))
      return;
}

std::optional<error> database::write(absl::FunctionRef<void(changes&)> make) {
  if (const std::lock_guard lock{mutex_}; broken_)
    return error{error_code::unavailable, trouble_.value_or("")};
  bool committing = false;
  writing_since_ = read_steady_clock();
  const absl::Cleanup ended = [this] { writing_since_ = never; };
  try {
    MDB_txn* begun = nullptr;
    check_write(mdb_txn_begin(environment_.get(), nullptr, 0, &begun));
    transaction writing{begun, mdb_txn_abort};
    changes pending{begun, table_};
    errno = 0;
    make(pending);
    committing = true;
    check_write(mdb_txn_commit(writing.release()));
  } catch (const lmdb_failure& failure) {
    return note_failure(failure.status, committing);
  }
  if (const std::lock_guard lock{mutex_}; std::exchange(trouble_, std::nullopt))
    log_info(fmt::format("{} can be written again", file_.string()));
  return std::nullopt;
}

void database::make_room_ahead() {
  static const std::string zeros(256 * kib, '\0');
  MDB_envinfo used{};
  MDB_stat pages{};
  int file = -1;
  if (mdb_env_info(environment_.get(), &used) != MDB_SUCCESS ||
      mdb_env_stat(environment_.get(), &pages) != MDB_SUCCESS ||
      mdb_env_get_fd(environment_.get(), &file) != MDB_SUCCESS)
    return;
  // If the disk is full, the next write says so.
  if (const off_t end = lseek(file, 0, SEEK_END);
      end > 0 && std::cmp_less(end, (used.me_last_pgno + 1) * pages.ms_psize + zeros.size() / 4))
    std::ignore = pwrite(file, zeros.data(), zeros.size(), end);
}

void database::shrink_if_sparse() {
  MDB_stat pages{};
  if (file_bytes() < 8 * mib || mdb_env_stat(environment_.get(), &pages) != MDB_SUCCESS ||
      (pages.ms_leaf_pages + pages.ms_overflow_pages) * pages.ms_psize > 256 * kib)
    return;
  writing_since_ = read_steady_clock();
  const absl::Cleanup ended = [this] { writing_since_ = never; };
  const std::filesystem::path draft = file_.string() + ".new";
  std::error_code failure;
  std::filesystem::remove(draft, failure);
  const descriptor copy{open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
  if (!copy || mdb_env_copyfd2(environment_.get(), copy.get(), MDB_CP_COMPACT) != MDB_SUCCESS || fsync(copy.get()) != 0)
    return void(std::filesystem::remove(draft, failure));
  try {
    environment_.reset();
    // It names the old file's last transaction, and would not be made again if another program had it open.
    std::filesystem::remove(file_.string() + "-lock");
    std::filesystem::rename(draft, file_);
    sync_path(file_.parent_path());
    open_file(access::read_write);
  } catch (const std::exception& problem) {
    environment_.reset();
    const std::lock_guard lock{mutex_};
    broken_ = true;
    log_warning(trouble_.emplace(fmt::format("{}; check the disk and restart the node", problem.what())));
  }
}

std::optional<error> database::note_failure(int status, bool was_committing) {
  // LMDB reports a short write, which is how a filling disk first shows, as EIO.
  const bool is_full = status == ENOSPC || status == EFBIG || status == EDQUOT || status == MDB_MAP_FULL ||
                       (status == EIO && errno != EIO);
  const std::string message =
      is_full ? fmt::format("the disk is full: {} cannot grow; writes resume once there is room", file_.string())
              : fmt::format("writing {} failed: {}; check the disk and restart the node", file_.string(),
                            mdb_strerror(status));
  const std::lock_guard lock{mutex_};
  broken_ = !is_full;
  if (std::exchange(trouble_, message) != message)
    log_warning(message);
  return error{!is_full && was_committing ? error_code::outcome_unknown : error_code::unavailable, message};
}

std::optional<std::string> database::trouble() const {
  const std::lock_guard lock{mutex_};
  return trouble_;
}

bool database::is_stuck(duration longest) const { return read_steady_clock() - longest > writing_since_.load(); }

std::uintmax_t database::file_bytes() const {
  std::error_code failure;
  const std::uintmax_t bytes = std::filesystem::file_size(file_, failure);
  return failure ? 0 : bytes;
}

std::size_t database::record_count() const {
  MDB_stat pages{};
  check_read(mdb_env_stat(environment_.get(), &pages));
  return pages.ms_entries;
}

} // namespace troupe
