#include "runtime/store/data_folder.hpp"

#include "schemas/clock.hpp"
#include "schemas/seal.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <fstream>

namespace troupe {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view format_file = "FORMAT";
constexpr std::array<std::string_view, 3> stores{"catalog.mdb", "journal.mdb", "snapshots.mdb"};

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

descriptor claim(const fs::path& path) {
  std::error_code failure;
  if (fs::create_directories(path, failure))
    fs::permissions(path, fs::perms::owner_all, failure);
  descriptor folder{failure ? -1 : open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!folder)
    refuse(error_code::unavailable, "cannot use {} for data: {}", path.string(),
           failure ? failure.message() : system_problem());
  if (flock(folder.get(), LOCK_EX | LOCK_NB) != 0)
    refuse(error_code::unavailable, "the data folder {} is in use by another process", path.string());
  if (fs::exists(path / format_file))
    read_format(path);
  return folder;
}

} // namespace

void sync_path(const fs::path& path) {
  if (const descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC)}; !file || fsync(file.get()) != 0)
    refuse(error_code::unavailable, "cannot sync {}: {}", path.string(), system_problem());
}

fs::path data_folder::set_aside(const fs::path& path) {
  const descriptor lock = claim(path);
  fs::path aside = path / fmt::format("outdated-{}", read_clocks().wall.time_since_epoch().count());
  fs::create_directory(aside);
  // The format file goes last: until then, a start finds a file missing and refuses.
  for (const std::string_view name : {stores[2], stores[1], stores[0], format_file})
    fs::rename(path / name, aside / name);
  sync_path(path);
  return aside;
}

data_folder::data_folder(const fs::path& path)
    : lock_{claim(path)}, catalog_{path / stores[0]}, journal_{path / stores[1]}, snapshots_{path / stores[2]} {
  if (fs::exists(path / format_file) && read_format(path) == folder_format)
    return;
  // The format file comes last, so that a folder that has it has everything.
  const fs::path draft = path / "FORMAT.new";
  if (!(std::ofstream{draft} << "troupe " << folder_format << '\n' << std::flush))
    refuse(error_code::unavailable, "cannot write {}: {}", draft.string(), system_problem());
  for (const fs::path& written : {path / stores[0], path / stores[1], path / stores[2], draft, path})
    sync_path(written);
  fs::rename(draft, path / format_file);
  sync_path(path);
  sync_path(path / "..");
}

} // namespace troupe
