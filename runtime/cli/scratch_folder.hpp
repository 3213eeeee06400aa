#pragma once

#include "runtime/net/descriptor.hpp"
#include "schemas/error.hpp"

#include <cstdlib>
#include <filesystem>

namespace troupe {

/// A new temporary folder, deleted with all that is in it.
class scratch_folder {
public:
  scratch_folder() {
    std::string name = std::filesystem::temp_directory_path() / "troupe-XXXXXX";
    if (mkdtemp(name.data()) == nullptr)
      refuse(error_code::unavailable, "cannot make a temporary folder: {}", system_problem());
    path_ = name;
  }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

private:
  std::filesystem::path path_;
};

} // namespace troupe
