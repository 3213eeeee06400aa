#include "actors/profile/tally.hpp"

namespace troupe {
namespace {

/// Equal for equal values, however they were packed. No UTF-8 text starts with the byte 0xff.
std::string identity_of(value item) { return '\xff' + (item.is_number() ? pack(item.number()) : pack(item)); }

} // namespace

void tally::count_in(const stored_event& event, std::int64_t times) {
  if (!subject_->events.matches(event))
    return;
  if (!subject_->of) {
    count_ += times;
    return;
  }
  const value content = event.get(*subject_->of);
  if (subject_->fn == function::first || subject_->fn == function::last) {
    if (times < 0)
      spoiled_ = spoiled_ || (chosen_ && chosen_->id == event.id());
    else if (!content.is_nil())
      offer(event.time(), event.id(), content);
    return;
  }
  for (const value item : content.each()) {
    if (item.is_nil() || (subject_->needs_numbers() && !item.is_number()))
      continue;
    count_ += times;
    if (subject_->needs_numbers())
      count_number(item.number(), times);
    else if (subject_->fn == function::distinct && item.is_string())
      count_distinct(item.text(), times);
    else if (subject_->fn == function::distinct)
      count_distinct(identity_of(item), times);
  }
}

void tally::count_number(number item, std::int64_t times) {
  if (subject_->fn == function::sum || subject_->fn == function::avg)
    return sum_.add(times < 0 ? -item : item);
  // Negated for max, so that the extreme is always the first.
  const number key = subject_->fn == function::max ? -item : item;
  if (!removable_ && !extremes_.empty()) {
    if (extremes_.begin()->first <= key)
      return;
    extremes_.clear();
  }
  extremes_[key] += times;
  if (extremes_[key] == 0)
    extremes_.erase(key);
}

void tally::count_distinct(std::string_view identity, std::int64_t times) {
  const auto [entry, is_new] = seen_.try_emplace(absl::string_view{identity.data(), identity.size()}, 0);
  seen_bytes_ += is_new ? identity.size() : 0;
  entry->second += times;
  if (entry->second == 0) {
    seen_bytes_ -= identity.size();
    seen_.erase(entry);
  }
}

void tally::offer(moment time, std::string_view id, value content) {
  count_ = 1;
  if (!chosen_ || (std::pair{time, id} < std::pair{chosen_->time, std::string_view{chosen_->id}}) ==
                      (subject_->fn == function::first))
    chosen_ = choice{time, std::string{id}, std::string{content.packed()}};
}

void tally::save(absl::FunctionRef<void(std::string_view name, std::string_view piece)> keep) const {
  for (const auto& entry : seen_)
    keep(entry.first, {});
  if (empty() || subject_->fn == function::distinct)
    return;
  packer out;
  out.list(2).put(count_);
  if (chosen_)
    out.put_list(chosen_->time, chosen_->id, raw{chosen_->content});
  else if (subject_->fn == function::sum || subject_->fn == function::avg)
    sum_.save(out);
  else
    put(out);
  keep({}, out.bytes());
}

void tally::merge(std::string_view name, std::string_view piece) {
  const value saved = piece.empty() ? value{} : value{piece};
  const value detail = saved.item(1);
  count_ += saved.item(0).integer();
  switch (subject_->fn) {
  case function::count: break;
  case function::sum:
  case function::avg: sum_.merge(detail); break;
  case function::min:
  case function::max: count_number(detail.number(), 1); break;
  case function::distinct: count_distinct(name, 1); break;
  case function::first:
  case function::last: offer(moment_of(detail.item(0)), detail.item(1).text(), detail.item(2)); break;
  }
}

void tally::put(packer& out) const {
  const function fn = subject_->fn;
  if (fn == function::count)
    out.put(count_);
  else if (fn == function::distinct)
    out.put(seen_.size());
  else if (fn == function::sum)
    out.put(sum_.total());
  else if (empty())
    out.put(std::nullopt);
  else if (fn == function::avg)
    out.put(static_cast<double>(sum_.total() / static_cast<number>(count_)));
  else if (chosen_)
    out.put(raw{chosen_->content});
  else
    out.put(fn == function::max ? -extremes_.begin()->first : extremes_.begin()->first);
}

std::size_t tally::memory() const {
  constexpr std::size_t tree_node_bytes = 64;
  return seen_.capacity() * sizeof(decltype(seen_)::value_type) + seen_bytes_ + extremes_.size() * tree_node_bytes;
}

} // namespace troupe
