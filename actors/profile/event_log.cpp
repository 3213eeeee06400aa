#include "actors/profile/event_log.hpp"

#include "schemas/limits.hpp"

namespace troupe {
namespace {

constexpr std::size_t events_a_mark = 256;
constexpr std::size_t most_marks = 32;

std::int64_t rank_of(moment time) { return time.time_since_epoch().count(); }
std::int64_t rank_of(std::string_view id) { return static_cast<std::uint32_t>(hash_of(id)); }
row_key key_after(moment time) { return {rank_of(time) + 1}; }
stored_event event_in(const row& held) { return {moment{duration{held.key.rank}}, held.key.name, held.body}; }

/// One from before format 4 has no place, and counts as the first of its shard.
stamp place_in(const row& held) {
  sequence in{held.body.substr(event_in(held).body().size())};
  return in.done() ? stamp{{}, position{1}} : stamp{enum_of<epoch>(in.take()), enum_of<position>(in.take())};
}

} // namespace

void event_log::restore(sequence& saved) {
  events_.restore(saved.take());
  if (const value ids = saved.take(); !ids.is_nil()) {
    ids_ = std::make_unique<finder>();
    ids_->rows.restore(ids);
  }
}

void event_log::save(context& host, snapshot& out) {
  events_.save(host, out);
  if (ids_)
    ids_->rows.save(host, out);
  else
    out.state.put(std::nullopt);
}

void event_log::restore_marks(value saved) {
  for (const value each : saved.items())
    ids_->marks.push_back({{enum_of<epoch>(each.item(0)), enum_of<position>(each.item(1))}, moment_of(each.item(2))});
}

void event_log::save_marks(packer& out) const {
  const std::span<const mark> marks = ids_ ? std::span{ids_->marks} : std::span<mark>{};
  out.list(marks.size());
  for (const mark& each : marks)
    out.put_list(each.first.era, each.first.at, each.oldest);
}

void event_log::note_added(stamp place, moment time) {
  std::vector<mark>& marks = ids_->marks;
  if (marks.empty() || size() % events_a_mark == 0)
    marks.push_back({place, time});
  marks.back().oldest = std::min(marks.back().oldest, time);
  if (marks.size() <= most_marks)
    return;
  marks[0].oldest = std::min(marks[0].oldest, marks[1].oldest);
  marks.erase(marks.begin() + 1);
}

void event_log::put(context& host, row_key key, std::string_view body, stamp place) {
  thread_local packer placed;
  placed.clear();
  events_.put(host, {key, placed.put_all(raw{body}, place.era, place.at).bytes()});
}

std::optional<row> event_log::with_id(context& host, std::string_view id) {
  if (!ids_) {
    const row_page* lone = events_.lone_page(host);
    return lone != nullptr ? lone->named(id) : std::nullopt;
  }
  std::optional<row> found;
  const std::int64_t hash = rank_of(id);
  ids_->rows.scan(host, {hash}, {hash + 1}, order::rising, [&](const row& entry) {
    const row_key key{value{entry.key.name}.integer(), id};
    if (const auto body = events_.find(host, key))
      found = row{key, *body};
    return !found;
  });
  return found;
}

void event_log::index(context& host, row_key event) {
  ids_->rows.put(host, {{rank_of(event.name), pack(event.rank)}, {}});
}

void event_log::index_if_split(context& host) {
  if (ids_ || events_.lone_page(host) != nullptr)
    return;
  ids_ = std::make_unique<finder>();
  events_.scan(host, first_row, past_rows, order::rising, [&](const row& held) {
    index(host, held.key);
    return true;
  });
}

verdict event_log::add(context& host, moment time, std::string_view id, std::string_view body) {
  const row added{{rank_of(time), id}, body};
  if (const auto known = with_id(host, id))
    return event_in(*known).same_content(event_in(added)) ? verdict::repeated : verdict::conflict;
  put(host, added.key, body, host.place());
  if (ids_) {
    index(host, added.key);
    note_added(host.place(), time);
  }
  index_if_split(host);
  return verdict::applied;
}

verdict event_log::add_unindexed(context& host, moment time, std::string_view id, std::string_view body) {
  if (events_.find(host, {rank_of(time), id}))
    return verdict::repeated;
  events_.put(host, {{rank_of(time), id}, body});
  return verdict::applied;
}

void event_log::scan(context& host, interval span, order direction, visitor visit) {
  events_.scan(host, key_after(span.after), key_after(span.through), direction,
               [&](const row& held) { return visit(event_in(held)); });
}

void event_log::scan_back(context& host, moment after, moment time, std::string_view id, visitor visit) {
  events_.scan(host, key_after(after), {rank_of(time), id}, order::falling,
               [&](const row& held) { return visit(event_in(held)); });
}

std::optional<moment> event_log::edge(context& host, order direction) {
  std::optional<moment> found;
  scan(host, {dawn, doomsday}, direction, [&](const stored_event& held) {
    found = held.time();
    return false;
  });
  return found;
}

void event_log::scan_added(context& host, stamp after, stamp through, moment time, std::string_view id, visitor visit) {
  moment oldest = dawn;
  if (ids_ && !ids_->marks.empty() && ids_->marks.front().first <= after) {
    oldest = doomsday;
    for (auto each = ids_->marks.rbegin(); each == ids_->marks.rbegin() || std::prev(each)->first > after; ++each)
      oldest = std::min(oldest, each->oldest);
  }
  const std::string next_id = std::string{id} + '\0';
  events_.scan(host, std::max(row_key{rank_of(oldest)}, row_key{rank_of(time), next_id}), past_rows, order::rising,
               [&](const row& held) {
                 const stamp place = place_in(held);
                 return place <= after || place > through || visit(event_in(held));
               });
}

bool event_log::amend(context& host, moment time, std::string_view id, value own, value looked_up) {
  const row_key key{rank_of(time), id};
  const auto found = events_.find(host, key);
  if (!found)
    return false;
  const stored_event before{time, id, *found};
  const std::string body = before.body_with(own, looked_up);
  if (body == before.body() || body.size() > limits::event_bytes)
    return false;
  put(host, key, body, place_in({key, *found}));
  index_if_split(host);
  return true;
}

void event_log::erase(context& host, interval span, visitor chosen) {
  events_.erase(host, key_after(span.after), key_after(span.through), [&](const row& held) {
    if (!chosen(event_in(held)))
      return false;
    if (ids_)
      ids_->rows.erase(host, {rank_of(held.key.name), pack(held.key.rank)});
    return true;
  });
}

void event_log::clear() {
  events_.clear();
  if (ids_)
    ids_->rows.clear();
}

} // namespace troupe
