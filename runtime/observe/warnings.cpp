#include "runtime/observe/warnings.hpp"

#include "runtime/observe/log.hpp"
#include "schemas/packer.hpp"

namespace troupe {

void warnings::add(std::string_view message, std::uint64_t count) {
  constexpr std::size_t most_kinds = 200;
  const std::lock_guard lock{mutex_};
  if (counts_.size() >= most_kinds && !counts_.contains(message))
    message = "other problems, too many to list";
  const auto [entry, is_new] = counts_.try_emplace(std::string{message}, 0);
  entry->second += count;
  if (is_new)
    log_warning(message);
}

std::uint64_t warnings::total() const {
  const std::lock_guard lock{mutex_};
  std::uint64_t sum = 0;
  for (const auto& each : counts_)
    sum += each.second;
  return sum;
}

std::string warnings::packed() const {
  const std::lock_guard lock{mutex_};
  collector out;
  for (const auto& [message, count] : counts_)
    out.add().put_map("message", message, "count", count);
  return out.as_list();
}

} // namespace troupe
