#include "runtime/shard/shelf.hpp"

#include "runtime/store/snapshot_keys.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

/// The index's keys are of no shard, and any bit will do for them.
std::size_t bit_of(std::string_view key) { return key.size() < 3 ? 0 : index_of(shard_in(key)) % shard_count; }

} // namespace

const std::string* find_pending(pending_batches batches, const std::string& key) {
  for (const snapshot_batch* batch : batches)
    if (batch != nullptr)
      if (const auto found = batch->find(key); found != batch->end())
        return &found->second;
  return nullptr;
}

void each_pending(pending_batches batches, const std::string& prefix,
                  absl::FunctionRef<void(const snapshot_batch::value_type&)> visit) {
  for (const snapshot_batch* batch : batches)
    if (batch != nullptr)
      for (auto at = batch->lower_bound(prefix); at != batch->end() && at->first.starts_with(prefix); ++at)
        visit(*at);
}

std::vector<std::string> keys_in(const database::view& stored, pending_batches batches, const std::string& prefix) {
  std::vector<std::string> keys;
  each_pending(batches, prefix, [&](const auto& entry) { keys.push_back(entry.first); });
  stored.scan(prefix, {}, [&](std::string_view key, std::string_view /*sealed*/) {
    keys.emplace_back(key);
    return true;
  });
  return keys;
}

std::optional<std::string> shelf::get(const std::string& key) const {
  const bool may_be_pending = filling_shards_[bit_of(key)] || writing_shards_[bit_of(key)];
  if (const std::string* content = may_be_pending ? find_pending(pending(), key) : nullptr)
    return content->empty() ? std::nullopt : std::optional{*content};
  return node_.snapshots.get(key);
}

void shelf::put(std::string key, std::string content) {
  constexpr std::size_t entry_bytes = 64;
  filling_bytes_ += entry_bytes + key.size() + content.size();
  filling_shards_[bit_of(key)] = true;
  filling_.insert_or_assign(std::move(key), std::move(content));
}

bool shelf::is_full() const { return filling_bytes_ >= 2 * mib; }

void shelf::flush() {
  if (writing_ || filling_.empty())
    return;
  writing_ = std::make_shared<const snapshot_batch>(std::exchange(filling_, {}));
  filling_bytes_ = 0;
  writing_shards_ = std::exchange(filling_shards_, {});
  await_writing_ = std::exchange(await_filling_, {});
  node_.save(writing_, [this] {
    post_([this] {
      writing_.reset();
      writing_shards_.reset();
      std::vector<task> ready = std::exchange(await_writing_, {});
      if (!await_filling_.empty())
        flush();
      for (task& each : ready)
        each();
    });
  });
}

void shelf::when_written(task then) {
  if (filling_.empty() && !writing_)
    return then();
  (filling_.empty() ? await_writing_ : await_filling_).push_back(std::move(then));
  // Later, so that what the same step puts goes into the same batch.
  post_([this] { flush(); });
}

void shelf::copy_filling(shard_id shard, snapshot_batch& into) const {
  if (!filling_.empty())
    for (const snapshot_area area : {snapshot_area::head, snapshot_area::part, snapshot_area::parked})
      each_pending({&filling_}, snapshot_prefix(area, shard), [&](const auto& entry) { into.insert(entry); });
}

void shelf::erase_all(const std::string& prefix) {
  for (std::string& key : keys_with(prefix))
    put(std::move(key), {});
}

} // namespace troupe
