#include "runtime/cluster/outbox.hpp"

#include "runtime/shard/commit.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_unstored_bytes = 64 * mib;
/// An entity applies an item in one go.
constexpr std::size_t item_bytes = 32 * kib;
constexpr std::size_t items_a_batch = 32;

} // namespace

void outbox::add(address to, std::string_view piece) {
  if (bytes_ > most_unstored_bytes)
    return problems_.add("usage events were dropped, because they could not be stored for too long");
  bytes_ += piece.size();
  const std::lock_guard lock{mutex_};
  std::deque<std::string>& items = items_[std::move(to)];
  if (items.empty() || items.back().size() >= item_bytes)
    items.emplace_back();
  items.back() += piece;
}

void outbox::flush() {
  std::vector<std::pair<address, std::vector<std::string>>> due;
  std::unique_lock lock{mutex_};
  std::erase_if(items_, [](const auto& each) { return each.second.empty(); });
  for (auto& [to, items] : items_) {
    if (!being_sent_.insert(to).second)
      continue;
    const auto end = items.begin() + static_cast<std::ptrdiff_t>(std::min(items.size(), items_a_batch));
    due.emplace_back(to, std::vector<std::string>{std::move_iterator{items.begin()}, std::move_iterator{end}});
    items.erase(items.begin(), end);
  }
  lock.unlock();
  for (auto& [to, items] : due)
    send(to, std::move(items));
}

void outbox::send(const address& to, std::vector<std::string> items) {
  write_batch batch;
  for (const std::string& item : items)
    batch.add(to.kind, to.key, item);
  requests_.write(std::move(batch),
                  [this, to, items = std::move(items)](const result<std::vector<verdict>>& outcome) mutable {
                    // Only one that may work later is tried again, or a damaged actor would be sent the same for ever.
                    const bool is_done = outcome || outcome.error().message.starts_with(stored_but_not_taken);
                    const std::lock_guard lock{mutex_};
                    being_sent_.erase(to);
                    for (auto at = items.rbegin(); at != items.rend(); ++at)
                      if (is_done)
                        bytes_ -= at->size();
                      else
                        items_[to].push_front(std::move(*at));
                  });
}

} // namespace troupe
