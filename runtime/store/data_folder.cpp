#include "runtime/store/data_folder.hpp"

#include "runtime/observe/log.hpp"
#include "schemas/clock.hpp"
#include "schemas/seal.hpp"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format_file = "FORMAT";
constexpr std::string_view restore_folder = "unfinished-restore";
constexpr std::array stores{data_folder::catalog_name, data_folder::journal_name, data_folder::snapshots_name};
/// In the order in which they are moved: a folder that has the format file and lacks another is refused.
constexpr std::array own_files{stores[2], stores[1], stores[0], format_file};
constexpr fs::perms open_to_others = fs::perms::group_all | fs::perms::others_all;

int read_format(const fs::path& path) {
  std::ifstream file{path / format_file};
  std::string product;
  int version = 0;
  if (!(file >> product >> version) || product != "troupe")
    refuse(error_code::unavailable, "{} is damaged: it should read \"troupe {}\"", (path / format_file).string(),
           folder_format);
  if (version > folder_format)
    refuse(error_code::unavailable, "{} has format {}, and this release reads format {}; run a newer troupe",
           path.string(), version, folder_format);
  // Starting without one would look like a node that had lost nothing.
  for (const std::string_view store : stores)
    if (!fs::exists(path / store) || fs::is_empty(path / store))
      refuse(error_code::unavailable, "{} is missing or empty; restore the whole folder", (path / store).string());
  return version;
}

void write_format(const fs::path& path) {
  const fs::path draft = path / "FORMAT.new";
  if (!(std::ofstream{draft} << "troupe " << folder_format << '\n' << std::flush))
    refuse(error_code::unavailable, "cannot write {}: {}", draft.string(), system_problem());
  fs::permissions(draft, open_to_others, fs::perm_options::remove);
  for (const fs::path& written : {path / stores[0], path / stores[1], path / stores[2], draft, path})
    sync_path(written);
  fs::rename(draft, path / format_file);
  sync_path(path);
  sync_path(path / "..");
}

descriptor lock(const fs::path& path) {
  descriptor folder{open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!folder)
    refuse(error_code::unavailable, "cannot use {} for data: {}", path.string(), system_problem());
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0)
    refuse(error_code::unavailable, "the data folder {} is in use by another process", path.string());
  return folder;
}

descriptor make_and_lock(const fs::path& path) {
  std::error_code failure;
  if (fs::create_directories(path, failure))
    fs::permissions(path, fs::perms::owner_all, failure);
  if (failure)
    refuse(error_code::unavailable, "cannot use {} for data: {}", path.string(), failure.message());
  return lock(path);
}

void refuse_unfinished(const fs::path& path) {
  if (fs::exists(path / restore_folder))
    refuse(error_code::unavailable, "a restore into {} did not finish; run it again", path.string());
}

void make_private(const fs::path& path) {
  const fs::perms given = fs::status(path).permissions();
  if ((given & open_to_others) == fs::perms::none)
    return;
  // A sticky folder, such as /tmp, is there for others too.
  std::error_code failure = std::make_error_code(std::errc::operation_not_permitted);
  if ((given & fs::perms::sticky_bit) == fs::perms::none)
    fs::permissions(path, open_to_others, fs::perm_options::remove, failure);
  if (failure)
    log_warning(fmt::format("{} stays open to other users: {}", printable(path.string()), failure.message()));
}

bool is_a_nodes(std::string_view name) {
  return name.starts_with("followed-") ||
         std::ranges::any_of(own_files, [&](std::string_view own) { return name.starts_with(own); });
}

descriptor claim(const fs::path& path) {
  descriptor folder = make_and_lock(path);
  refuse_unfinished(path);
  // Before the catalog is encrypted, so that no earlier release tries to read that.
  if (fs::exists(path / format_file) && read_format(path) < folder_format)
    write_format(path);
  make_private(path);
  for (const fs::directory_entry& each : fs::directory_iterator{path})
    if (each.is_regular_file() && is_a_nodes(each.path().filename().string()))
      make_private(each);
  return folder;
}

void discard_restore(const fs::path& path) {
  std::error_code failure;
  if (!fs::exists(path / restore_folder, failure))
    return;
  for (const std::string_view name : own_files)
    fs::remove(path / name, failure);
  fs::remove_all(path / restore_folder, failure);
}

} // namespace

fs::path data_folder::set_aside(const fs::path& path) {
  const descriptor held = claim(path);
  fs::path aside = path / fmt::format("outdated-{}", read_clocks().wall.time_since_epoch().count());
  fs::create_directory(aside);
  for (const std::string_view name : own_files)
    fs::rename(path / name, aside / name);
  sync_path(path);
  return aside;
}

void data_folder::fill(const fs::path& path, const secrets& known, absl::FunctionRef<void(data_folder&)> restore) {
  const descriptor held = make_and_lock(path);
  discard_restore(path);
  for (const fs::directory_entry& each : fs::directory_iterator{path})
    if (each.path().filename() != "lost+found")
      refuse(error_code::denied, "the data folder {} is not empty, and a restore replaces nothing: it has {}",
             printable(path.string()), printable(each.path().filename().string()));
  make_private(path);
  const absl::Cleanup unless_finished = [&] { discard_restore(path); };
  const fs::path draft = path / restore_folder;
  {
    data_folder filling{draft, known};
    restore(filling);
  }
  for (const std::string_view name : own_files)
    fs::rename(draft / name, path / name);
  sync_path(path);
  fs::remove_all(draft);
  sync_path(path);
  sync_path(path / "..");
}

descriptor data_folder::hold(const fs::path& path) {
  descriptor held = lock(path);
  refuse_unfinished(path);
  if (!fs::exists(path / format_file))
    refuse(error_code::not_found, "{} has no {} file, so it is not a node's data folder", path.string(), format_file);
  read_format(path);
  return held;
}

data_folder::data_folder(const fs::path& path, const secrets& known)
    : lock_{claim(path)}, catalog_{path / catalog_name, known}, journal_{path / journal_name},
      snapshots_{path / snapshots_name} {
  // The format file comes last, so that a folder that has it has everything.
  if (!fs::exists(path / format_file))
    write_format(path);
}

} // namespace troupe
