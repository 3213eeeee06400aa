#include "actors/stream/consumer_group.hpp"

#include "schemas/limits.hpp"

namespace troupe {
namespace {

/// How far a read looks past the items of users who are with other readers.
constexpr std::int64_t most_passed_over = 5000;

} // namespace

consumer_group consumer_group::read(value saved) {
  consumer_group made{saved.item(0).natural(), 0};
  made.done_ = range_set::read(saved.item(1));
  made.dropped_ = saved.item(2).integer();
  return made;
}

void consumer_group::close_if(absl::FunctionRef<bool(const open_batch&)> is_over) {
  std::erase_if(open_, [&](const open_batch& each) {
    if (!is_over(each))
      return false;
    for (const std::uint64_t user : each.users)
      busy_users_.erase(user);
    fruitless_before_ = 0;
    return true;
  });
}

void consumer_group::acknowledge(std::uint64_t generation, const range_set& items, std::int64_t end) {
  if (generation != generation_)
    return;
  done_.add(items, end);
  fruitless_before_ = 0;
  close_if([&](const open_batch& each) { return done_.covers(each.items); });
}

void consumer_group::release(std::uint64_t generation, const range_set& items) {
  if (generation == generation_)
    close_if([&](const open_batch& each) { return items.covers(each.items); });
}

void consumer_group::skip_to(context& host, item_log& log, std::int64_t first) {
  // Only an owner has passed over erased items, and they do not count as dropped.
  log.scan(host, position(), first, [&](const item_log::entry& next) {
    if (next.item.is_nil())
      done_.add(next.offset, next.offset + 1);
    return true;
  });
  const std::int64_t before = done_.count();
  done_.add(0, first);
  fruitless_before_ = 0;
  dropped_ += done_.count() - before;
}

instant consumer_group::expire(instant now) {
  close_if([&](const open_batch& each) { return each.deadline <= now; });
  instant next = never;
  for (const open_batch& each : open_)
    next = std::min(next, each.deadline);
  return next;
}

std::optional<std::string> consumer_group::take(context& host, item_log& log, const stream_read& asked,
                                                bool must_answer) {
  const std::int64_t end = std::min(asked.edge.value_or(log.end()), log.end());
  open_batch given{{}, host.now().steady + asked.ack_within, {}};
  collector items;
  std::int64_t passed_over = 0;
  const auto has_room = [&] {
    return std::cmp_less(items.count(), asked.limit) && items.size() < limits::read_bytes &&
           passed_over < most_passed_over;
  };
  const auto consider = [&](const item_log::entry& next) {
    if (next.item.is_nil()) {
      done_.add(next.offset, next.offset + 1);
      return true;
    }
    const std::uint64_t user = hash_of(next.user);
    if (!next.user.empty() && busy_users_.contains(user)) {
      ++passed_over;
      return has_room();
    }
    if (!next.user.empty())
      given.users.push_back(user);
    given.items.add(next.offset, next.offset + 1);
    items.add().put(next.packed);
    return has_room();
  };
  const bool looks = open_.size() < asked.most_open && position() < end && end > fruitless_before_;
  if (looks) {
    range_set taken = done_;
    for (const open_batch& each : open_)
      taken.add(each.items);
    for (std::int64_t gap = taken.next_gap(0); gap < end && has_room(); gap = taken.next_gap(taken.end_of_gap(gap)))
      log.scan(host, gap, std::min(taken.end_of_gap(gap), end), consider);
  }
  if (looks && items.count() == 0)
    fruitless_before_ = passed_over < most_passed_over ? end : std::numeric_limits<std::int64_t>::max();
  if (items.count() == 0 && !must_answer)
    return std::nullopt;
  std::string answer = pack_list(raw{items.as_list()}, generation_, raw{given.items.packed()}, end);
  busy_users_.insert(given.users.begin(), given.users.end());
  if (items.count() > 0)
    open_.push_back(std::move(given));
  return answer;
}

std::string consumer_group::describe(context& host, item_log& log, std::string_view name) const {
  std::int64_t open = 0;
  for (const open_batch& each : open_)
    open += each.items.count();
  return pack_map("group", name, "lag", log.end() - done_.count(), "oldest", log.time_of(host, position()), "open",
                  open, "dropped", dropped_);
}

} // namespace troupe
