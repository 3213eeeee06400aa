#include "actors/stream/item_log.hpp"

namespace troupe {
namespace {

row_key key_of_id(std::string_view id) { return {static_cast<std::int64_t>(hash_of(id) >> 1U), id}; }

} // namespace

void item_log::restore(sequence& saved) {
  end_ = saved.take().integer();
  latest_ = moment_of(saved.take());
  items_.restore(saved.take());
  ids_.restore(saved.take());
}

void item_log::save(context& host, snapshot& out) {
  out.state.put_all(end_, latest_);
  items_.save(host, out);
  ids_.save(host, out);
}

bool item_log::append(context& host, moment time, std::string_view user, bool is_unique, raw item, moment happened) {
  if (const auto erased = erased_.find(host, user); erased && happened <= erased->time)
    return false;
  if (is_unique) {
    const row_key id = key_of_id(value{item.packed}["id"].text());
    if (ids_.find(host, id))
      return false;
    ids_.put(host, {id, {}});
  }
  latest_ = std::max(latest_, time);
  thread_local packer body;
  body.clear();
  items_.put(host, {{end_++}, body.put_all(latest_, user, is_unique, item).bytes()});
  return true;
}

void item_log::trim(context& host, std::int64_t kept) {
  scan_stored(host, first(), kept, [&](const entry& leaving) {
    if (const std::string_view id = leaving.is_unique ? leaving.item["id"].text() : ""; leaving.is_unique)
      ids_.erase(host, key_of_id(id));
    return true;
  });
  items_.erase(host, first_row, {kept});
}

void item_log::restore_erasures(sequence& saved) {
  erased_.restore(saved.take());
  scrubbed_ = saved.take().integer();
  scrub_end_ = saved.take().integer();
  next_scrub_end_ = saved.take().integer();
}

void item_log::save_erasures(context& host, snapshot& out) {
  erased_.save(host, out);
  out.state.put_all(scrubbed_, scrub_end_, next_scrub_end_);
}

void item_log::erase_user(context& host, std::string_view user, std::uint64_t salt, moment time) {
  erased_.add(host, user, salt, time, end_);
  if (!unscrubbed())
    scrubbed_ = first();
  (scrubbed_ <= first() ? scrub_end_ : next_scrub_end_) = end_;
}

bool item_log::is_erased(context& host, const entry& held) {
  const auto erased = erased_.find(host, held.user);
  return erased && held.offset < erased->end;
}

bool item_log::scrub(context& host, std::int64_t from) {
  // More would hold up the supervisor's other actors.
  constexpr std::int64_t items_a_step = 1000;
  if (from != unscrubbed())
    return false;
  scrubbed_ = std::min(std::max(from, first()) + items_a_step, scrub_end_);
  std::vector<std::tuple<std::int64_t, moment, std::string>> leaving;
  scan_stored(host, from, scrubbed_, [&](const entry& held) {
    if (is_erased(host, held))
      leaving.emplace_back(held.offset, held.time, held.is_unique ? held.item["id"].text() : "");
    return true;
  });
  for (const auto& [offset, time, id] : leaving) {
    items_.put(host, {{offset}, pack(time, "", false, std::nullopt)});
    if (!id.empty())
      ids_.erase(host, key_of_id(id));
  }
  if (unscrubbed())
    return false;
  scrubbed_ = first();
  scrub_end_ = std::exchange(next_scrub_end_, 0);
  return true;
}

void item_log::scan(context& host, std::int64_t from, std::int64_t to, absl::FunctionRef<bool(const entry&)> visit) {
  scan_stored(host, from, to, [&](const entry& held) {
    return visit(unscrubbed() && is_erased(host, held)
                     ? entry{held.offset, held.time, {}, false, {}, {value{}.packed()}}
                     : held);
  });
}

void item_log::scan_stored(context& host, std::int64_t from, std::int64_t to,
                           absl::FunctionRef<bool(const entry&)> visit) {
  items_.scan(host, {from}, {to}, sorted_rows::order::rising, [&](const row& held) {
    sequence in{held.body};
    return visit(
        {held.key.rank, moment_of(in.take()), in.take().text(), in.take().boolean(), value{in.rest()}, {in.rest()}});
  });
}

std::optional<moment> item_log::time_of(context& host, std::int64_t offset) {
  const auto body = items_.find(host, {offset});
  return body ? std::optional{moment_of(value{*body})} : std::nullopt;
}

std::int64_t item_log::offset_at(context& host, moment time) {
  std::int64_t low = first();
  for (std::int64_t high = end_; low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    if (time_of(host, middle) < time)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

} // namespace troupe
