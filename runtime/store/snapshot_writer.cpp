#include "runtime/store/snapshot_writer.hpp"

#include "runtime/net/priority.hpp"
#include "schemas/clock.hpp"

namespace troupe {

void put_batch(database::changes& out, const snapshot_batch& batch) {
  for (const auto& [key, content] : batch)
    content.empty() ? out.erase(key) : out.put(key, content);
}

snapshot_writer::snapshot_writer(database& store) : store_{store}, thread_{[this] { run(); }} {}

snapshot_writer::~snapshot_writer() {
  {
    const std::lock_guard lock{mutex_};
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void snapshot_writer::submit(std::shared_ptr<const snapshot_batch> batch, std::function<void()> then) {
  const std::lock_guard lock{mutex_};
  queue_.push_back({std::move(batch), std::move(then)});
  changed_.notify_one();
}

void snapshot_writer::run() {
  // If it falls behind, the journal's tail fills and slows callers.
  become_background_thread("snapshots", 10);
  std::vector<job> taken;
  const auto write_taken = [&](database::changes& out) {
    for (const job& each : taken)
      put_batch(out, *each.batch);
  };
  while (true) {
    {
      std::unique_lock lock{mutex_};
      if (taken.empty())
        changed_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
      else
        changed_.wait_for(lock, 500ms, [&] { return stopping_; });
      if (stopping_)
        return;
      if (taken.empty())
        taken.swap(queue_);
    }
    if (store_.write(write_taken))
      continue;
    for (const job& each : std::exchange(taken, {}))
      each.then();
  }
}

} // namespace troupe
