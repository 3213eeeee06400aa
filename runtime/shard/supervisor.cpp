#include "runtime/shard/supervisor.hpp"

#include "runtime/net/batch_scope.hpp"
#include "runtime/net/loop_turn.hpp"
#include "schemas/limits.hpp"
#include "schemas/prefetch.hpp"
#include "schemas/seal.hpp"

#include <absl/container/inlined_vector.h>

namespace troupe {
namespace {

/// Past this, callers are told `busy`. Each letter counts as its size and a little more.
constexpr std::size_t most_letter_bytes = 64 * mib;
constexpr std::size_t items_a_step = 256;
/// More are worth the waking of another thread.
constexpr std::size_t letters_a_visit = 16;
/// An entity that has more to replay is not woken in a visit, which holds up every connection.
constexpr std::size_t most_replayed_in_visit = 32;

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
    : node_{node}, seat_{home, [this] { step(); }, [this] { post([](roster&) {}); }}, shelf_{node, poster()},
      actors_{node, shards, seat_, shelf_, poster()}, housekeeper_{node, actors_, shelf_},
      sweeper_{node, actors_, shelf_, poster()} {
  actors_.set_definitions(std::move(defs));
}

template <class Lane>
void supervisor::enqueue(Lane& lane, typename Lane::value_type work, bool may_be_brief) {
  const bool may_visit = may_be_brief && loop_turn::has_room();
  {
    const std::lock_guard lock{mutex_};
    if (stopped_)
      return;
    lane.push_back(std::move(work));
    needs_worker_ = needs_worker_ || !may_visit;
    // Other work does not wait for a visit, which may be a while in coming.
    if (std::exchange(poked_, true) && (may_visit || !is_visit_due_))
      return;
    is_visit_due_ = may_visit;
  }
  if (may_visit)
    loop_turn::add([this] { visit(); });
  else
    batch_scope::defer([this] { seat_.poke(); });
}

void supervisor::visit() {
  std::unique_lock lock{mutex_};
  if (!std::exchange(is_visit_due_, false))
    return;
  const bool is_brief = new_letters_.size() <= letters_a_visit;
  lock.unlock();
  is_brief ? seat_.poke_here() : seat_.poke();
}

task_poster supervisor::poster() {
  return [this](task work) { enqueue(new_letters_, {{}, {}, {}, std::move(work)}, true); };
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
  const std::uint64_t key_hash = hash_of(to.key);
  enqueue(new_letters_, {std::move(to), std::move(message), std::move(done), {}, key_hash}, true);
}

void supervisor::post(absl::AnyInvocable<void(roster&)> work) {
  enqueue(new_letters_, {{}, {}, {}, [this, work = std::move(work)]() mutable { work(actors_); }});
}

void supervisor::add_chore(chore work) {
  post([this, work = std::move(work)](roster&) mutable { chores_.push_back(std::move(work)); });
}

void supervisor::deliver(segment settled) { enqueue(new_slices_, {std::move(settled)}); }

void supervisor::post_in_order(absl::AnyInvocable<void(roster&, shelf&)> work) {
  enqueue(new_slices_, {{}, [this, work = std::move(work)]() mutable { work(actors_, shelf_); }});
}

void supervisor::checkpoint(const shard_stamps& trimmed, task then) {
  post_in_order([this, trimmed, then = std::move(then)](roster&, shelf&) mutable {
    sweeper_.set_trimmed(trimmed);
    housekeeper_.begin_checkpoint(std::move(then));
  });
}

void supervisor::step() {
  const bool is_visit = loop_turn::is_on_this_thread();
  {
    const std::lock_guard lock{mutex_};
    needs_worker_ = needs_worker_ && is_visit;
    if (!needs_worker_)
      move_onto(letters_, new_letters_);
    move_onto(slices_, new_slices_);
  }
  const clocks now = read_clocks();
  actors_.set_time(now.steady);
  actors_.follow_tenure();
  read_letters(now.steady + (is_visit ? 1ms : letters_time_), is_visit);
  bool has_more = actors_.needs_tending();
  if (!is_visit) {
    const instant background_began = read_steady_clock();
    has_more = work_in_background(now);
    // However slow the disk or the machine makes a step of the rest, messages keep most of the time.
    letters_time_ = std::clamp<instant::duration>(3 * (read_steady_clock() - background_began), 1ms, 100ms);
  }
  std::unique_lock lock{mutex_};
  poked_ = has_more || needs_worker_ || actors_.next_timer() <= now.steady || !letters_.empty() || !slices_.empty() ||
           !chores_.empty() || !new_letters_.empty() || !new_slices_.empty();
  if (stopped_)
    return;
  const bool goes_on = poked_;
  lock.unlock();
  if (goes_on)
    return seat_.poke();
  // CAF cannot cancel a timer, so a new one is set only if it is sooner.
  if (const instant next = std::min({actors_.next_timer(), housekeeper_.next_step(), now.steady + 250ms});
      alarm_ <= now.steady || next < alarm_)
    seat_.poke_at(alarm_ = next);
}

void supervisor::read_letters(instant end, bool is_visit) {
  const batch_scope scope;
  for (std::size_t count = 0; !letters_.empty() && read_steady_clock() < end; letters_.pop_front()) {
    if (count++ % roster::lookahead == 0) {
      absl::InlinedVector<slot_guess, roster::lookahead> next;
      for (std::size_t index = 0; index < std::min(letters_.size(), roster::lookahead); ++index)
        if (!letters_[index].instead)
          next.push_back({letters_[index].key_hash});
      actors_.prefetch(next);
    }
    if (!read(letters_.front(), is_visit))
      break;
  }
  if (!is_visit)
    actors_.fire_timers();
}

bool supervisor::work_in_background(const clocks& now) {
  const batch_scope scope;
  const bool has_idle = actors_.put_idle_to_sleep();
  try {
    apply_some();
    actors_.follow_tenure();
    if (!chores_.empty()) {
      chore next = std::move(chores_.front());
      chores_.pop_front();
      if (next(actors_))
        chores_.push_back(std::move(next));
    }
    const bool can_save = housekeeper_.step(now.steady);
    return sweeper_.step(now.steady) || can_save || has_idle;
  } catch (const damage& problem) {
    node_.problems.add(problem.what());
    return has_idle;
  }
}

bool supervisor::read(letter& next, bool is_visit) {
  if (next.instead) {
    next.instead();
    return true;
  }
  const slot_name name{next.to.kind, next.to.key, next.key_hash};
  if (const slot* held = is_visit ? actors_.find(name) : nullptr;
      held != nullptr && !held->actor && held->unsaved > most_replayed_in_visit)
    return false;
  const shard_id shard = shard_of(next.key_hash);
  bool is_taken = true;
  const auto handle = [&](entity& logic, context& host) {
    is_taken = !is_visit || logic.is_brief();
    try {
      if (is_taken)
        logic.handle(host, value{next.message}, next.done);
    } catch (const refusal& problem) {
      next.done(problem.reason());
    }
  };
  if (!actors_.serves(shard))
    next.done(
        not_now(fmt::format("shard {} has no owner that is ready and in touch with a majority", index_of(shard))));
  else if (const auto failure = actors_.run(name, handle); failure && actors_.serves(shard))
    next.done(error{error_code::unavailable, fmt::format("{} failed: {}", node_.describe(next.to), *failure)});
  letter_bytes_ -= is_taken ? weight_of(next.message) : 0;
  return is_taken;
}

void supervisor::apply_some() {
  bool has_answered = false;
  for (std::size_t left = items_a_step; left > 0 && !slices_.empty();) {
    if (slices_.front().instead) {
      task work = std::move(slices_.front().instead);
      slices_.pop_front();
      work();
      left -= std::min<std::size_t>(left, 4);
      continue;
    }
    segment& rest = slices_.front().rest;
    const auto count = std::min<std::size_t>({left, rest.end - rest.first, roster::lookahead});
    absl::InlinedVector<slot_guess, roster::lookahead> next;
    for (const journal_item& item : rest.items().first(count)) {
      prefetch(item.packed.start(), 96);
      next.push_back({item.key_hash});
    }
    actors_.prefetch(next);
    for (journal_item& item : rest.items().first(count))
      rest.source->judge(rest.first++, actors_.apply(item));
    has_answered = rest.source->finish(count) || has_answered;
    left -= count;
    if (rest.first == rest.end)
      slices_.pop_front();
  }
  if (has_answered)
    node_.on_answered();
}

std::size_t supervisor::backlog_of(const address& name) {
  const std::lock_guard lock{mutex_};
  std::size_t count = 0;
  for (const auto* lane : {&letters_, &new_letters_})
    for (const letter& waiting : *lane)
      count += waiting.to == name ? 1 : 0;
  for (const auto* lane : {&slices_, &new_slices_})
    for (const slice& waiting : *lane)
      for (const journal_item& item : waiting.instead ? std::span<journal_item>{} : waiting.rest.items())
        count += item.kind() == name.kind && item.key() == name.key ? 1 : 0;
  return count;
}

} // namespace troupe
