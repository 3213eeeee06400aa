#pragma once

#include "runtime/cli/scratch_folder.hpp"
#include "schemas/clock.hpp"

#include <functional>
#include <optional>
#include <vector>

namespace troupe {

std::string read_file(const std::filesystem::path& file);
void write_file(const std::filesystem::path& file, std::string_view content);

/// Throws if `condition` does not come true in good time.
void wait_until(std::string_view what, const std::function<bool()>& condition);

/// A loopback port that was free a moment ago, from below the range that the kernel hands out.
std::uint16_t free_port();

/// A child process, which dies with this object or with this process.
class process {
public:
  explicit process(const std::vector<std::string>& command, std::string_view input = {});
  process(const process&) = delete;
  process& operator=(const process&) = delete;
  ~process();

  int id() const { return id_; }
  void signal(int number) const;
  bool is_running();
  /// Gives the exit status, or 128 and the signal.
  int wait();
  std::string output() const { return read_file(folder_.path() / "out"); }
  std::string errors() const { return read_file(folder_.path() / "err"); }

private:
  void reap(int options);

  scratch_folder folder_;
  int id_ = 0;
  std::optional<int> status_;
};

} // namespace troupe
