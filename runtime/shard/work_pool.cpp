#include "runtime/shard/work_pool.hpp"

#include "runtime/net/priority.hpp"

#include <utility>

namespace troupe {

work_pool::work_pool(std::size_t threads) {
  threads_.reserve(threads);
  while (threads_.size() < threads)
    threads_.emplace_back([this] { run(); });
}

void work_pool::post(absl::AnyInvocable<void()> work) {
  if (const std::lock_guard lock{mutex_}; !stopping_)
    queue_.push_back(std::move(work));
  changed_.notify_one();
}

void work_pool::stop() {
  std::unique_lock lock{mutex_};
  stopping_ = true;
  const auto dropped = std::exchange(queue_, {});
  lock.unlock();
  changed_.notify_all();
  threads_.clear();
}

void work_pool::run() {
  become_background_thread("surveys", 10);
  while (true) {
    std::unique_lock lock{mutex_};
    changed_.wait(lock, [&] { return stopping_ || !queue_.empty(); });
    if (stopping_)
      return;
    absl::AnyInvocable<void()> work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    work();
  }
}

} // namespace troupe
