#include "runtime/shard/supervisor.hpp"

#include "runtime/net/batch_scope.hpp"
#include "schemas/limits.hpp"
#include "schemas/seal.hpp"

namespace troupe {
namespace {

constexpr auto letters_time = 1ms;
/// Past this, callers are told `busy`. Each letter counts as its size and a little more.
constexpr std::size_t most_letter_bytes = 64 * mib;
constexpr std::size_t items_a_step = 256;

std::size_t weight_of(const std::string& message) { return message.size() + 512; }

template <class Lane>
void move_onto(Lane& lane, Lane& added) {
  if (lane.empty())
    return lane.swap(added);
  lane.insert(lane.end(), std::move_iterator{added.begin()}, std::move_iterator{added.end()});
  added.clear();
}

} // namespace

supervisor::supervisor(const surroundings& node, stage& home, shard_range shards,
                       std::shared_ptr<const definitions> defs)
    : node_{node}, seat_{home, [this] { step(); }, [this] { post([](roster&) {}); }},
      shelf_{node,
             [this](task work) {
               enqueue(new_letters_, {{}, {}, {}, std::move(work)});
             }},
      actors_{node, shards, seat_, shelf_,
              [this](task work) {
                enqueue(new_letters_, {{}, {}, {}, std::move(work)});
              }},
      housekeeper_{node, actors_, shelf_} {
  actors_.set_definitions(std::move(defs));
}

template <class Lane>
void supervisor::enqueue(Lane& lane, typename Lane::value_type work) {
  {
    const std::lock_guard lock{mutex_};
    if (stopped_)
      return;
    lane.push_back(std::move(work));
    if (std::exchange(poked_, true))
      return;
  }
  batch_scope::defer([this] { seat_.poke(); });
}

void supervisor::stop() {
  if (const std::lock_guard lock{mutex_}; std::exchange(stopped_, true))
    return;
  seat_.leave();
  new_letters_.clear();
  letters_.clear();
  chores_.clear();
  actors_.end_all();
}

void supervisor::ask(address to, std::string message, reply done) {
  if (letter_bytes_ > most_letter_bytes && done.is_awaited())
    return done(error{error_code::busy, "requests are coming faster than the node answers them"});
  letter_bytes_ += weight_of(message);
  enqueue(new_letters_, {std::move(to), std::move(message), std::move(done)});
}

void supervisor::post(absl::AnyInvocable<void(roster&)> work) {
  enqueue(new_letters_, {{}, {}, {}, [this, work = std::move(work)]() mutable { work(actors_); }});
}

void supervisor::add_chore(chore work) {
  post([this, work = std::move(work)](roster&) mutable { chores_.push_back(std::move(work)); });
}

void supervisor::deliver(commit& done) {
  const std::vector<journal_item>& items = done.record().items();
  const auto start_of = [&](std::size_t shard) {
    const auto is_before = [&](const journal_item& item) { return index_of(item.shard()) < shard; };
    return static_cast<std::size_t>(std::partition_point(items.begin(), items.end(), is_before) - items.begin());
  };
  const std::size_t first = start_of(actors_.shards().first);
  if (const std::size_t end = start_of(actors_.shards().end); first < end)
    enqueue(new_slices_, {&done, first, first, end});
}

void supervisor::checkpoint(const shard_stamps& trimmed, task then) {
  enqueue(new_slices_, {nullptr, 0, 0, 0, [this, trimmed, then = std::move(then)]() mutable {
                          housekeeper_.begin_checkpoint(trimmed, std::move(then));
                        }});
}

void supervisor::step() {
  {
    const std::lock_guard lock{mutex_};
    move_onto(letters_, new_letters_);
    move_onto(slices_, new_slices_);
  }
  const clocks now = read_clocks();
  actors_.set_time(now.steady);
  {
    const batch_scope scope;
    for (; !letters_.empty() && std::chrono::steady_clock::now() < now.steady + letters_time; letters_.pop_front())
      read(letters_.front());
    actors_.fire_timers();
  }
  const bool has_more = work_in_background(now);
  // CAF cannot cancel a timer, so a new one is set only if it is sooner.
  if (const instant next = std::min(actors_.next_timer(), now.steady + 250ms); alarm_ <= now.steady || next < alarm_)
    seat_.poke_at(alarm_ = next);

  std::unique_lock lock{mutex_};
  poked_ = has_more || !letters_.empty() || !slices_.empty() || !chores_.empty() || !new_letters_.empty() ||
           !new_slices_.empty();
  if (!poked_ || stopped_)
    return;
  lock.unlock();
  seat_.poke();
}

bool supervisor::work_in_background(const clocks& now) {
  const batch_scope scope;
  apply_some();
  const bool has_idle = actors_.put_idle_to_sleep();
  try {
    if (!chores_.empty()) {
      chore next = std::move(chores_.front());
      chores_.pop_front();
      if (next(actors_))
        chores_.push_back(std::move(next));
    }
    return housekeeper_.step(now) || has_idle;
  } catch (const damage& problem) {
    node_.problems.add(problem.what());
    return has_idle;
  }
}

void supervisor::read(letter& next) {
  if (next.instead)
    return next.instead();
  letter_bytes_ -= weight_of(next.message);
  const auto failure = actors_.run(next.to, [&](entity& logic, context& host) {
    try {
      logic.handle(host, value{next.message}, next.done);
    } catch (const refusal& problem) {
      next.done(problem.reason());
    }
  });
  if (failure)
    next.done(error{error_code::unavailable, fmt::format("{} failed: {}", node_.describe(next.to), *failure)});
}

void supervisor::apply_some() {
  for (std::size_t left = items_a_step; left > 0 && !slices_.empty(); slices_.pop_front()) {
    slice& current = slices_.front();
    if (current.instead) {
      current.instead();
      continue;
    }
    std::vector<journal_item>& items = current.source->record().items();
    for (; current.next < current.end; ++current.next, --left) {
      if (left == 0)
        return;
      current.source->judge(current.next, actors_.apply(items[current.next]));
    }
    if (current.source->finish(current.end - current.first))
      node_.on_applied(items.size());
  }
}

std::size_t supervisor::backlog_of(const address& name) {
  const std::lock_guard lock{mutex_};
  std::size_t count = 0;
  for (const auto* lane : {&letters_, &new_letters_})
    for (const letter& waiting : *lane)
      count += waiting.to == name ? 1 : 0;
  for (const auto* lane : {&slices_, &new_slices_})
    for (const slice& waiting : *lane)
      for (std::size_t at = waiting.next; at < waiting.end; ++at) {
        const journal_item& item = waiting.source->record().items()[at];
        count += item.kind() == name.kind && item.key() == name.key ? 1 : 0;
      }
  return count;
}

} // namespace troupe
