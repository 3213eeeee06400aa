#include "actors/stream/stream.hpp"

#include "schemas/limits.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_waiters = 1000;
constexpr std::size_t most_groups = 1000;
/// More would hold up the supervisor's other actors.
constexpr std::int64_t items_a_trim = 2000;
/// A profile may deliver a reward again until it knows that it arrived, so its id is kept this long.
constexpr duration least_keep_of_rewards = 24h;

constexpr duration rest_between_scrubs = 1min;

bool is_sender(std::string_view group) { return group.starts_with("send:"); }

} // namespace

void stream_keeper::restore(std::string_view state) {
  sequence saved{state};
  log_.restore(saved);
  generations_ = saved.take().natural();
  has_acknowledged_ = saved.take().boolean();
  for (const auto [name, group] : saved.take().members())
    groups_.emplace(name.text(), consumer_group::read(group));
  log_.restore_erasures(saved);
}

void stream_keeper::save(context& host, snapshot& out) {
  log_.save(host, out);
  out.state.put_all(generations_, has_acknowledged_).map(groups_.size());
  for (const auto& [name, group] : groups_)
    out.state.put_all(name, raw{group.packed()});
  log_.save_erasures(host, out);
}

verdict stream_keeper::apply_piece(context& host, value piece) {
  const auto type = enum_of<stream_item>(piece.item(0));
  if (type == stream_item::append) {
    const value time = piece.item(1);
    const value user = time.next();
    const value is_unique = user.next();
    const std::string_view item = is_unique.next().packed();
    const value happened = piece.size() > 5 ? value{item.end()} : value{};
    return log_.append(host, moment_of(time), user.text(), is_unique.boolean(), raw{item}, moment_of(happened))
               ? verdict::applied
               : verdict::repeated;
  }
  if (type == stream_item::trim) {
    for (auto& each : groups_)
      each.second.skip_to(host, log_, piece.item(1).integer());
    log_.trim(host, piece.item(1).integer());
    return verdict::applied;
  }
  if (type == stream_item::erase) {
    for (const value user : piece.item(3).items())
      log_.erase_user(host, user.text(), piece.item(2).natural(), moment_of(piece.item(1)));
    return verdict::applied;
  }
  if (type == stream_item::scrub) {
    next_scrub_ = host.now().steady + (log_.scrub(host, piece.item(1).integer()) ? rest_between_scrubs : 10ms);
    return verdict::applied;
  }
  const std::string name{piece.item(1).text()};
  const auto group = groups_.find(name);
  if (type == stream_item::seek && (group == groups_.end() || !piece.item(3).boolean())) {
    groups_.insert_or_assign(name, consumer_group{++generations_, log_.offset_at(host, moment_of(piece.item(2)))});
    founding_.erase(name);
  } else if (group == groups_.end()) {
    return verdict::expired;
  } else if (type == stream_item::acknowledge) {
    group->second.acknowledge(piece.item(2).natural(), range_set::read(piece.item(3)), log_.end());
    has_acknowledged_ = true;
  } else if (type == stream_item::forget) {
    groups_.erase(group);
  }
  return verdict::applied;
}

verdict stream_keeper::apply(context& host, std::string_view item) {
  const bool was_empty = log_.first() == log_.end();
  verdict last = verdict::applied;
  for (sequence in{item}; !in.done();)
    last = apply_piece(host, in.take());
  // Only an owner's stream has been attended to.
  if (is_defined_ && was_empty)
    next_expiry_ = std::min(next_expiry_, host.now().steady + 100ms);
  if (is_owner_)
    serve(host);
  return last;
}

void stream_keeper::attend(context& host) {
  const auto found = host.defs().streams.find(host.key());
  is_owner_ = true;
  is_defined_ = found != host.defs().streams.end();
  if (is_defined_)
    expire_items(host);
  serve(host);
}

void stream_keeper::expire_items(context& host) {
  const stream_definition& settings = host.defs().streams.at(host.key());
  const clocks now = host.now();
  const duration period =
      std::clamp<duration>(std::min(settings.keep, settings.max_age.value_or(settings.keep)) / 8, 100ms, 1min);
  next_expiry_ = std::min(next_expiry_, now.steady + period);
  if (now.steady < next_expiry_)
    return;
  const duration least = settings.holds_rewards ? least_keep_of_rewards : 0ms;
  const bool awaits_reader =
      (settings.holds_rewards && groups_.empty()) || (settings.holds_dead_letters && !groups_.contains("replay")) ||
      std::ranges::any_of(settings.sinks, [&](const sink_definition& each) { return !groups_.contains(each.group()); });
  std::int64_t kept = awaits_reader ? 0 : log_.offset_at(host, now.wall - std::max(settings.keep, least));
  for (const auto& each : groups_)
    kept = std::min(kept, each.second.position());
  if (settings.max_age)
    kept = std::max(kept, log_.offset_at(host, now.wall - std::max(*settings.max_age, least)));
  next_expiry_ = kept > log_.first() + items_a_trim ? now.steady + 2ms
                 : log_.first() == log_.end()       ? never
                                                    : now.steady + period;
  if (kept > log_.first())
    host.store(pack_list(stream_item::trim, std::min(kept, log_.first() + items_a_trim)));
}

void stream_keeper::check_new_group(context& host, const stream_read& asked) const {
  if (groups_.size() + founding_.size() >= most_groups)
    refuse("the stream has {} groups already; stream.forget removes one", most_groups);
  const auto settings = host.defs().streams.find(host.key());
  const bool is_first = is_sender(asked.group) ? !has_acknowledged_ : generations_ == 0 && founding_.empty();
  if (settings != host.defs().streams.end() && settings->second.holds_rewards && !is_first && !asked.from)
    refuse("from: is required, since another group has read this rule's stream, and {} could pay its rewards again; "
           "give beginning, end or a time",
           in_quotes(asked.group));
}

void stream_keeper::handle(context& host, value message, reply& done) {
  const auto verb = enum_of<stream_verb>(message.item(0));
  if (verb == stream_verb::describe)
    return done(inspect(host));
  if (verb == stream_verb::look_back)
    return done(look_back(host, message));
  if (verb == stream_verb::release) {
    if (const auto group = groups_.find(message.item(1).text()); group != groups_.end())
      group->second.release(message.item(2).natural(), range_set::read(message.item(3)));
    done.acknowledge();
    return serve(host);
  }
  stream_read asked = stream_read::read(message.item(1));
  if (waiters_.size() >= most_waiters)
    refuse(error_code::busy, "{} reads already wait on this stream", most_waiters);
  if (!asked.group.empty() && !groups_.contains(asked.group) && !founding_.contains(asked.group)) {
    check_new_group(host, asked);
    founding_.insert(asked.group);
    host.store(pack_list(stream_item::seek, asked.group, asked.from.value_or(dawn), true));
  }
  const instant deadline = host.now().steady + asked.wait;
  waiters_.push_back({std::move(asked), deadline, std::move(done)});
  serve(host);
}

void stream_keeper::on_stored(context& host, const std::optional<error>& failure) {
  if (!failure)
    return;
  next_expiry_ = host.now().steady + 1s;
  founding_.clear();
  serve(host);
}

std::optional<std::string> stream_keeper::peek(context& host, stream_read& asked, bool must_answer) {
  constexpr std::int64_t last_few = 10;
  asked.edge = std::clamp(asked.edge.value_or(log_.end() - std::min(asked.limit, last_few)), log_.first(), log_.end());
  if (asked.edge == log_.end() && !must_answer)
    return std::nullopt;
  collector items;
  log_.scan(host, *asked.edge, log_.end(), [&](const item_log::entry& next) {
    asked.edge = next.offset + 1;
    if (!next.item.is_nil())
      items.add().put(next.packed);
    return items.size() < limits::read_bytes && std::cmp_less(items.count(), asked.limit);
  });
  return pack_list(raw{items.as_list()}, 0, raw{pack_list()}, *asked.edge);
}

std::string stream_keeper::look_back(context& host, value asked) {
  constexpr std::int64_t items_a_step = 128;
  const std::int64_t first = log_.offset_at(host, moment_of(asked.item(1)));
  const std::int64_t end = std::min(log_.offset_at(host, moment_of(asked.item(2)) + 1ms),
                                    asked.item(3).is_nil() ? log_.end() : asked.item(3).integer());
  const std::int64_t start = std::max(first, end - items_a_step);
  collector items;
  if (start < end)
    log_.scan(host, start, end, [&](const item_log::entry& next) {
      items.add().put(next.packed);
      return true;
    });
  return pack_list(raw{items.as_list()}, start, start > first);
}

void stream_keeper::serve(context& host) {
  const instant now = host.now().steady;
  if (const auto from = log_.unscrubbed(); from && now >= next_scrub_) {
    // If the store fails, it is tried again then.
    next_scrub_ = now + 1s;
    host.store(pack_list(stream_item::scrub, *from));
  }
  instant next = std::min(is_defined_ ? next_expiry_ : never, log_.unscrubbed() ? next_scrub_ : never);
  for (auto& each : groups_)
    each.second.expire(now);
  // Answering may bring the caller's next request, which only joins the supervisor's queue.
  for (waiter& each : waiters_) {
    const auto group = groups_.find(each.asked.group);
    const bool must_answer = now >= each.deadline;
    if (each.done.unheard() ||
        (!each.asked.group.empty() && group == groups_.end() && !founding_.contains(each.asked.group)))
      each.done(not_now("the group's place could not be stored, or has been removed"));
    else if (auto items = each.asked.group.empty() ? peek(host, each.asked, must_answer)
                          : group != groups_.end() ? group->second.take(host, log_, each.asked, must_answer)
                                                   : std::nullopt)
      each.done(std::move(*items));
    else if (!must_answer)
      next = std::min(next, each.deadline);
  }
  std::erase_if(waiters_, [](const waiter& each) { return !each.done.is_awaited(); });
  for (auto& each : groups_)
    next = waiters_.empty() ? next : std::min(next, each.second.expire(now));
  host.wake_at(next);
}

std::string stream_keeper::inspect(context& host) {
  collector groups;
  for (auto& [name, group] : groups_) {
    group.expire(host.now().steady);
    groups.add().put(raw{group.describe(host, log_, name)});
  }
  return pack_map("stream", host.key(), "items", log_.end() - log_.first(), "oldest", log_.time_of(host, log_.first()),
                  "groups", raw{groups.as_list()});
}

} // namespace troupe
