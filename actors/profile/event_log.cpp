#include "actors/profile/event_log.hpp"

namespace troupe {
namespace {

constexpr char ids_tag = 'i';

std::int64_t rank_of(moment time) { return time.time_since_epoch().count(); }
std::int64_t rank_of(std::string_view id) { return static_cast<std::uint32_t>(hash_of(id)); }
row_key key_after(moment time) { return {rank_of(time) + 1}; }
stored_event event_in(const row& held) { return {moment{duration{held.key.rank}}, held.key.name, held.body}; }

} // namespace

void event_log::restore(sequence& saved) {
  events_.restore(saved.take());
  if (const value ids = saved.take(); !ids.is_nil()) {
    ids_ = std::make_unique<sorted_rows>(ids_tag);
    ids_->restore(ids);
  }
}

void event_log::save(context& host, snapshot& out) {
  events_.save(host, out);
  if (ids_)
    ids_->save(host, out);
  else
    out.state.put(std::nullopt);
}

std::optional<row> event_log::with_id(context& host, std::string_view id) {
  if (!ids_) {
    const row_page* lone = events_.lone_page(host);
    return lone != nullptr ? lone->named(id) : std::nullopt;
  }
  std::optional<row> found;
  const std::int64_t hash = rank_of(id);
  ids_->scan(host, {hash}, {hash + 1}, order::rising, [&](const row& entry) {
    const row_key key{value{entry.key.name}.integer(), id};
    if (const auto body = events_.find(host, key))
      found = row{key, *body};
    return !found;
  });
  return found;
}

void event_log::index(context& host, row_key event) { ids_->put(host, {{rank_of(event.name), pack(event.rank)}, {}}); }

verdict event_log::add(context& host, moment time, std::string_view id, std::string_view body) {
  const row added{{rank_of(time), id}, body};
  if (const auto known = with_id(host, id))
    return event_in(*known).same_content(event_in(added)) ? verdict::repeated : verdict::conflict;
  events_.put(host, added);
  if (ids_) {
    index(host, added.key);
  } else if (events_.lone_page(host) == nullptr) {
    ids_ = std::make_unique<sorted_rows>(ids_tag);
    events_.scan(host, first_row, past_rows, order::rising, [&](const row& held) {
      index(host, held.key);
      return true;
    });
  }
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

void event_log::erase_through(context& host, moment time) {
  if (ids_)
    events_.scan(host, first_row, key_after(time), order::rising, [&](const row& held) {
      const std::int64_t hash = rank_of(held.key.name);
      const std::string name = pack(held.key.rank);
      ids_->erase(host, {hash, name}, {hash, name + '\0'});
      return true;
    });
  events_.erase(host, first_row, key_after(time));
}

} // namespace troupe
