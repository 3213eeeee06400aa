#include "actors/profile/accumulators.hpp"

#include "schemas/hash.hpp"

namespace troupe {
namespace {

/// Equal for equal values, however they were packed. No UTF-8 text starts with the byte 0xff.
void with_identity(value item, absl::FunctionRef<void(std::string_view)> use) {
  item.is_string() ? use(item.text()) : use('\xff' + canonical(item));
}

bool is_extreme(function fn) { return fn == function::min || fn == function::max; }

number day_number(day date) { return static_cast<number>(date - day{}); }

} // namespace

std::string canonical(value item) {
  return item.is_number() ? pack(item.number()) : item.is_string() ? pack(item.text()) : pack(item);
}

void totals::add(const feature& subject, const sample& next) {
  count_ += next.times;
  const auto sign = static_cast<number>(next.times);
  if (count_ == 0) {
    *this = {};
  } else if (subject.half_life) {
    weight_.add({next.time, sign}, *subject.half_life);
    weighted_.add({next.time, sign * next.item.number()}, *subject.half_life);
  } else if (subject.fn != function::count) {
    sum_.add(sign * next.item.number());
  }
}

void totals::add_figure(const feature& subject, value figure) {
  count_ += subject.fn == function::count ? figure.integer() : 1;
  sum_.add(figure.number());
}

void totals::save(const feature& subject, piece_keeper keep) const {
  packer out;
  out.list(subject.half_life ? 3 : 2).put(count_);
  if (subject.half_life) {
    weight_.put(out);
    weighted_.put(out);
  } else if (subject.fn == function::count) {
    out.put(count_);
  } else {
    sum_.save(out);
  }
  keep({}, out.bytes());
}

void totals::merge(const feature& subject, std::string_view /*name*/, value piece) {
  count_ += piece.item(0).integer();
  if (subject.half_life) {
    weight_.add(fading::read(piece.item(1)), *subject.half_life);
    weighted_.add(fading::read(piece.item(2)), *subject.half_life);
  } else if (subject.fn != function::count) {
    sum_.merge(piece.item(1));
  }
}

void totals::put(const feature& subject, moment end, packer& out) const {
  if (subject.fn == function::avg && empty())
    out.put(std::nullopt);
  else if (subject.fn == function::avg)
    out.put(static_cast<double>(subject.half_life ? rounded(weighted_.sum / weight_.sum)
                                                  : sum_.total() / static_cast<number>(count_)));
  else if (subject.half_life)
    out.put(rounded((subject.fn == function::count ? weight_ : weighted_).at(end, *subject.half_life)));
  else if (subject.fn == function::count)
    out.put(count_);
  else
    out.put(sum_.total());
}

void number_counts::add(const feature& subject, const sample& next) {
  count(subject, subject.counts_days() ? day_number(subject.zone.day_of(next.time)) : next.item.number(), next.times);
}

void number_counts::count(const feature& subject, number item, std::int64_t times) {
  if (is_extreme(subject.fn) && !removable_ && !empty()) {
    if (subject.fn == function::min ? counts_.begin()->first <= item : counts_.begin()->first >= item)
      return;
    counts_.clear();
  }
  const auto held = counts_.try_emplace(item).first;
  held->second += times;
  if (held->second == 0)
    counts_.erase(held);
}

void number_counts::save(const feature& subject, piece_keeper keep) const {
  for (const auto& [item, times] : counts_)
    keep(is_extreme(subject.fn) ? "" : pack(item), pack_list(times, item));
}

void number_counts::merge(const feature& subject, std::string_view /*name*/, value piece) {
  count(subject, piece.item(1).number(), piece.item(0).integer());
}

number number_counts::quantile(number q) const {
  std::int64_t total = 0;
  for (const auto& each : counts_)
    total += each.second;
  const number place = q * static_cast<number>(total - 1);
  const auto below = static_cast<std::int64_t>(place);
  auto at = counts_.begin();
  std::int64_t passed = at->second;
  while (passed <= below)
    passed += (++at)->second;
  const number next = passed > below + 1 || passed == total ? at->first : std::next(at)->first;
  return next == at->first || place == std::floor(place)
             ? at->first
             : static_cast<double>(at->first + (next - at->first) * (place - std::floor(place)));
}

std::int64_t number_counts::streak(bool is_longest, day last) const {
  std::int64_t longest = 0;
  std::int64_t current = 0;
  number previous = 0;
  for (const auto& each : counts_) {
    current = each.first == std::exchange(previous, each.first) + 1 ? current + 1 : 1;
    longest = std::max(longest, current);
  }
  // A streak is not broken until a whole day has passed with nothing.
  return is_longest ? longest : previous + 1 >= day_number(last) ? current : 0;
}

void number_counts::put(const feature& subject, moment end, packer& out) const {
  if (subject.fn == function::active_days)
    out.put(counts_.size());
  else if (subject.counts_days())
    out.put(streak(subject.fn == function::longest_streak, subject.zone.day_of(end)));
  else if (empty())
    out.put(std::nullopt);
  else if (subject.fn == function::quantile)
    out.put(quantile(subject.q));
  else
    out.put(subject.fn == function::min ? counts_.begin()->first : counts_.rbegin()->first);
}

void value_set::add(const feature& /*subject*/, const sample& next) {
  with_identity(next.item, [&](std::string_view identity) { count(identity, next.times); });
}

void value_set::count(std::string_view identity, std::int64_t times) {
  const auto [entry, is_new] = counts_.try_emplace(absl::string_view{identity.data(), identity.size()}, 0);
  bytes_ += is_new ? identity.size() : 0;
  entry->second += times;
  if (entry->second == 0) {
    bytes_ -= identity.size();
    counts_.erase(entry);
  }
}

void value_set::save(const feature& /*subject*/, piece_keeper keep) const {
  for (const auto& entry : counts_)
    keep(entry.first, {});
}

void value_sketch::add(const feature& /*subject*/, const sample& next) {
  with_identity(next.item, [&](std::string_view identity) { sketch::add(hash_of(identity), next.times); });
}

void value_ranking::add(const feature& subject, const sample& next) {
  take(subject, canonical(next.item), next.times, {next.time, static_cast<number>(next.times)}, next.id);
}

void value_ranking::take(const feature& subject, std::string_view packed, std::int64_t times, fading weight,
                         std::string_view id) {
  const auto [found, is_new] = entries_.try_emplace(absl::string_view{packed.data(), packed.size()});
  entry& held = found->second;
  bytes_ += is_new ? packed.size() : 0;
  if (subject.fn == function::recent &&
      std::pair{weight.anchor, id} > std::pair{held.weight.anchor, std::string_view{held.id}}) {
    held.weight.anchor = weight.anchor;
    held.id = id;
  }
  if (subject.half_life)
    held.weight.add(weight, *subject.half_life);
  held.count += times;
  if (held.count == 0) {
    bytes_ -= packed.size();
    entries_.erase(found);
  }
}

void value_ranking::save(const feature& /*subject*/, piece_keeper keep) const {
  packer out;
  for (const auto& [packed, held] : entries_) {
    out.clear();
    held.weight.put(out.list(3).put_all(held.count, held.id));
    keep(packed, out.bytes());
  }
}

void value_ranking::merge(const feature& subject, std::string_view name, value piece) {
  take(subject, name, piece.item(0).integer(), fading::read(piece.item(2)), piece.item(1).text());
}

void value_ranking::put(const feature& subject, moment end, packer& out) const {
  using standing = std::pair<number, std::string_view>;
  std::vector<std::pair<standing, value>> ranked;
  ranked.reserve(size());
  for (const auto& [packed, held] : entries_) {
    const number score = subject.fn == function::recent
                             ? static_cast<number>(held.weight.anchor.time_since_epoch().count())
                         : subject.half_life ? std::round(held.weight.logarithm_at(end, *subject.half_life) * 1e9L)
                                             : static_cast<number>(held.count);
    ranked.emplace_back(standing{score, held.id}, value{packed});
  }
  const auto shown = ranked.begin() + static_cast<std::ptrdiff_t>(std::min(subject.limit, size()));
  std::partial_sort(ranked.begin(), shown, ranked.end(), [](const auto& left, const auto& right) {
    return left.first != right.first ? left.first > right.first : std::is_lt(compare(left.second, right.second));
  });
  out.list(std::min(subject.limit, size()));
  std::for_each(ranked.begin(), shown, [&](const auto& each) { out.put(each.second); });
}

void edge_event::add(const feature& subject, const sample& next) {
  if (next.times < 0) {
    is_spoiled_ = is_spoiled_ || id_ == next.id;
  } else if (empty() ||
             (std::pair{next.time, next.id} > std::pair{time_, std::string_view{id_}}) == wants_newest(subject.fn)) {
    time_ = next.time;
    id_ = next.id;
    content_ = next.item.packed();
  }
}

void edge_event::save(const feature& /*subject*/, piece_keeper keep) const {
  keep({}, pack_list(1, raw{pack_list(time_, id_, raw{content_})}));
}

void edge_event::merge(const feature& subject, std::string_view /*name*/, value piece) {
  const value chosen = piece.item(1);
  add(subject, {moment_of(chosen.item(0)), chosen.item(1).text(), chosen.item(2)});
}

void edge_event::put(const feature& subject, moment end, packer& out) const {
  if (empty())
    out.put(std::nullopt);
  else if (subject.counts_days())
    out.put(subject.zone.day_of(end) - subject.zone.day_of(time_));
  else
    out.put(raw{content_});
}

} // namespace troupe
