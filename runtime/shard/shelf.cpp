#include "runtime/shard/shelf.hpp"

#include "schemas/limits.hpp"

namespace troupe {

const std::string* shelf::pending(const std::string& key) const {
  for (const snapshot_batch* batch : {&filling_, writing_.get()})
    if (batch != nullptr)
      if (const auto found = batch->find(key); found != batch->end())
        return &found->second;
  return nullptr;
}

std::optional<std::string> shelf::get(const std::string& key) const {
  if (const std::string* content = pending(key))
    return content->empty() ? std::nullopt : std::optional{*content};
  return node_.snapshots.get(key);
}

void shelf::put(std::string key, std::string content) {
  constexpr std::size_t entry_bytes = 64;
  filling_bytes_ += entry_bytes + key.size() + content.size();
  filling_.insert_or_assign(std::move(key), std::move(content));
}

bool shelf::is_full() const { return filling_bytes_ >= 2 * mib; }

void shelf::flush() {
  if (writing_ || filling_.empty())
    return;
  writing_ = std::make_shared<const snapshot_batch>(std::exchange(filling_, {}));
  filling_bytes_ = 0;
  ++handed_over_;
  node_.save(writing_, [this] { post_([this] { writing_.reset(); }); });
}

} // namespace troupe
