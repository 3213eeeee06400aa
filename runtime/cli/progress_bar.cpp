#include "runtime/cli/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <utility>

namespace troupe {

progress_bar::progress_bar() : is_terminal_{isatty(STDERR_FILENO) != 0} {}

void progress_bar::say_warnings(const std::map<std::string, std::uint64_t>& warnings) {
  for (const auto& [message, count] : warnings)
    say(fmt::format("warning: {}, in {} event{}", message, count, count == 1 ? "" : "s"));
}

void progress_bar::clear() {
  if (std::exchange(is_drawn_, false))
    fmt::print(stderr, "\r\033[K");
}

void progress_bar::say(std::string_view line) {
  clear();
  fmt::print(stderr, "{}\n", line);
}

void progress_bar::show(std::string_view name, std::optional<double> share, std::uint64_t rows) {
  const instant now = read_steady_clock();
  if (now < last_shown_ + (is_terminal_ ? 100ms : 10s))
    return;
  last_shown_ = now;
  constexpr int width = 20;
  const std::string bar =
      share ? fmt::format("[{:{}}] {:3.0f}% ", std::string(static_cast<std::size_t>(*share * width), '#'), width,
                          *share * 100)
            : "";
  const double rate = static_cast<double>(rows) / std::chrono::duration<double>{now - started_}.count();
  clear();
  fmt::print(stderr, "{}{} rows, {:.0f}/s  {:.24}{}", bar, rows, rate, name, is_terminal_ ? "" : "\n");
  is_drawn_ = is_terminal_;
}

} // namespace troupe
