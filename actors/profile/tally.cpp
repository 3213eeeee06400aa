#include "actors/profile/tally.hpp"

#include "schemas/json.hpp"

namespace troupe {
namespace {

constexpr auto is_empty = [](const auto& sums) { return sums.empty(); };
constexpr auto memory_of = [](const auto& sums) { return sums.memory(); };

} // namespace

tally::tally(const feature& subject, bool removable) : subject_{&subject}, removable_{removable}, whole_{make()} {}

tally::accumulator tally::make() const {
  switch (subject_->fn) {
  case function::count:
  case function::sum:
  case function::avg: return totals{};
  case function::distinct: return value_set{};
  case function::approx_distinct: return value_sketch{removable_};
  case function::top:
  case function::recent: return value_ranking{};
  case function::first:
  case function::last:
  case function::days_since_first:
  case function::days_since_last: return edge_event{};
  default: return number_counts{removable_};
  }
}

void tally::count_in(const stored_event& event, std::int64_t times) {
  if (!subject_->events.matches(event))
    return;
  if (!subject_->by)
    return count_into(whole_, event, times);
  const calendar& zone = subject_->zone;
  const std::string unit = subject_->by->in == grouping::unit::day ? pack(zone.format(zone.day_of(event.time())))
                           : subject_->by->in == grouping::unit::hour
                               ? pack(fmt::format("{:02}", zone.hour_of(event.time())))
                               : "";
  for (const value item : (unit.empty() ? event.get(subject_->by->part) : value{unit}).each()) {
    if (item.is_nil())
      continue;
    const auto group = groups_.try_emplace(text_of(item), make()).first;
    count_into(group->second, event, times);
    if (std::visit(is_empty, group->second))
      groups_.erase(group);
  }
}

void tally::count_into(accumulator& sums, const stored_event& event, std::int64_t times) {
  const auto add = [&](value item) {
    std::visit([&](auto& each) { each.add(*subject_, {event.time(), event.id(), item, times}); }, sums);
  };
  const value content = subject_->of ? event.get(*subject_->of) : value{};
  const auto* edge = std::get_if<edge_event>(&sums);
  if (!subject_->of || (edge != nullptr && !content.is_nil()))
    add(content);
  else
    for (const value item : content.each())
      if (subject_->needs_numbers() ? item.is_number() : !item.is_nil())
        add(item);
  // What is taken out of a fading sum leaves a trace, which may be more than the rest.
  spoiled_ = spoiled_ || (edge != nullptr && edge->is_spoiled()) ||
             (times < 0 && subject_->half_life && subject_->needs_numbers());
}

void tally::add_figure(value figure) {
  if (auto* sums = std::get_if<totals>(&whole_))
    sums->add_figure(*subject_, figure);
  for (const value item : figure.items())
    std::visit([&](auto& each) { each.add(*subject_, {{}, {}, item}); }, whole_);
}

void tally::save(piece_keeper keep) const {
  if (!std::visit(is_empty, whole_))
    std::visit([&](const auto& sums) { sums.save(*subject_, keep); }, whole_);
  for (const auto& group : groups_) {
    const auto keep_in_group = [&](std::string_view name, std::string_view piece) {
      keep(pack(group.first).append(name), piece);
    };
    std::visit([&](const auto& sums) { sums.save(*subject_, keep_in_group); }, group.second);
  }
}

void tally::merge(std::string_view name, std::string_view piece) {
  accumulator* sums = &whole_;
  if (subject_->by) {
    sequence in{name};
    sums = &groups_.try_emplace(std::string{in.take().text()}, make()).first->second;
    name = in.rest();
  }
  std::visit([&](auto& each) { each.merge(*subject_, name, sequence{piece}.take()); }, *sums);
}

bool tally::is_settled() const {
  if (const auto* edge = std::get_if<edge_event>(&whole_))
    return !edge->empty();
  return subject_->fn == function::recent && !removable_ && std::get<value_ranking>(whole_).size() >= subject_->limit;
}

void tally::put(moment end, packer& out) const {
  const auto put_value = [&](const auto& sums) { sums.put(*subject_, end, out); };
  if (!subject_->by)
    return std::visit(put_value, whole_);
  out.map(groups_.size());
  for (const auto& [name, sums] : groups_) {
    out.put(name);
    std::visit(put_value, sums);
  }
}

std::size_t tally::memory() const {
  // A sum over the groups would cost too much for each message.
  return std::visit(memory_of, whole_) + groups_.size() * 3 * sizeof(accumulator);
}

} // namespace troupe
