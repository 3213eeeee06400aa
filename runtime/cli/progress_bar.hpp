#pragma once

#include "schemas/clock.hpp"

#include <map>
#include <optional>
#include <string>

namespace troupe {

/// One line at the foot of standard error. If that is no terminal, a plain line now and then.
class progress_bar {
public:
  progress_bar();
  ~progress_bar() { clear(); }

  void show(std::string_view name, std::optional<double> share, std::uint64_t rows);
  /// Prints a line above the bar.
  void say(std::string_view line);
  /// Takes how many events each was found in.
  void say_warnings(const std::map<std::string, std::uint64_t>& warnings);
  void clear();

private:
  bool is_terminal_;
  bool is_drawn_ = false;
  instant started_ = read_steady_clock();
  instant last_shown_ = started_;
};

} // namespace troupe
