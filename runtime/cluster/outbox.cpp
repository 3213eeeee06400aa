#include "runtime/cluster/outbox.hpp"

#include "runtime/net/batch_scope.hpp"
#include "runtime/shard/commit.hpp"
#include "schemas/hash.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_unstored_bytes = 64 * mib;
/// An entity applies an item in one go.
constexpr std::size_t item_bytes = 32 * kib;
constexpr std::size_t items_a_batch = 32;

} // namespace

void outbox::add(address to, std::string_view piece, std::string_view receipt, const address& from) {
  // One with a receipt will be delivered again.
  if (bytes_ > most_unstored_bytes && receipt.empty())
    problems_.add("usage events or dead letters were dropped, because they could not be stored for too long");
  if (bytes_ > most_unstored_bytes)
    return;
  const std::uint64_t mark = hash_of(receipt, hash_of(from.key));
  std::unique_lock lock{mutex_};
  if (!receipt.empty() && !queued_.insert(mark).second)
    return;
  bytes_ += piece.size();
  queue& own = queues_[to];
  if (own.items.empty() || own.items.back().pieces.size() >= item_bytes)
    own.items.emplace_back();
  own.items.back().pieces += piece;
  if (receipt.empty())
    return;
  own.items.back().marks.push_back(mark);
  own.items.back().receipts.add(from.kind, from.key, receipt);
  if (std::exchange(own.is_urgent, true) || own.is_being_sent)
    return;
  lock.unlock();
  batch_scope::defer([this, to = std::move(to)] { send_next(to); });
}

void outbox::flush() {
  std::vector<address> due;
  std::unique_lock lock{mutex_};
  std::erase_if(queues_, [](const auto& each) { return each.second.items.empty() && !each.second.is_being_sent; });
  due.reserve(queues_.size());
  for (const auto& each : queues_)
    due.push_back(each.first);
  write_batch receipts = std::exchange(receipts_, {});
  lock.unlock();
  for (const address& to : due)
    send_next(to);
  // If they are lost, their pieces come again.
  if (receipts.count() > 0)
    requests_.write(std::move(receipts), [](const auto&) {});
}

void outbox::send_next(const address& to) {
  std::unique_lock lock{mutex_};
  queue& own = queues_[to];
  if (own.items.empty() || std::exchange(own.is_being_sent, true))
    return;
  const auto end = own.items.begin() + static_cast<std::ptrdiff_t>(std::min(own.items.size(), items_a_batch));
  std::vector<item> sent{std::move_iterator{own.items.begin()}, std::move_iterator{end}};
  own.items.erase(own.items.begin(), end);
  own.is_urgent = !own.items.empty();
  lock.unlock();
  write_batch batch;
  for (const item& each : sent)
    batch.add(to.kind, to.key, each.pieces);
  requests_.write(
      std::move(batch), [this, to, sent = std::move(sent)](const result<std::vector<verdict>>& outcome) mutable {
        // A damaged actor keeps its items for later, and must not be sent the same for ever.
        take_outcome(to, std::move(sent), outcome || outcome.error().message.starts_with(stored_but_not_taken));
      });
}

void outbox::take_outcome(const address& to, std::vector<item> sent, bool is_stored) {
  std::unique_lock lock{mutex_};
  queue& own = queues_[to];
  own.is_being_sent = false;
  if (!is_stored) {
    own.items.insert(own.items.begin(), std::move_iterator{sent.begin()}, std::move_iterator{sent.end()});
    return;
  }
  for (const item& each : sent) {
    bytes_ -= each.pieces.size();
    for (const std::uint64_t mark : each.marks)
      queued_.erase(mark);
    for (std::size_t index = 0; index < each.receipts.count(); ++index)
      receipts_.add_from(each.receipts, index);
  }
  const bool is_urgent = own.is_urgent;
  lock.unlock();
  if (is_urgent)
    send_next(to);
}

} // namespace troupe
