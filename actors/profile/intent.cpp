#include "actors/profile/intent.hpp"

namespace troupe {
namespace {

constexpr int most_events = 10'000;
constexpr std::size_t most_evidence = 3;

struct candidate {
  double recent = 0;
  double lasting = 0;
  std::size_t events = 0;
  collector evidence = {};
};

struct intent_settings {
  intent_settings(const field& request, const calendar& zone)
      : subject{function::top, filter::read(request, zone), zone} {
    subject.of = event_field::named(request["of"].id());
    subject.read_span(request);
    subject.limit = static_cast<std::size_t>(request["limit"] ? request["limit"].whole(1, 100) : 3);
    if (request["half_life"])
      half_life = request["half_life"].length();
    if (request["prior"])
      prior = static_cast<double>(request["prior"].real(0.001L, 1e6L));
    for (const auto& [action, weight] : request["weights"].members())
      weights[action] = static_cast<double>(weight.real(0, 1e6L));
  }

  double weight_of(std::string_view action) const {
    const auto found = weights.find(action);
    return found == weights.end() ? 1 : found->second;
  }

  feature subject;
  duration half_life = 10min;
  double prior = 3;
  std::map<std::string, double, std::less<>> weights;
};

/// Is given events newest first.
class intent_tally {
public:
  intent_tally(const intent_settings& settings, moment at) : settings_{settings}, at_{at} {}

  /// Returns whether it takes more.
  bool add(const stored_event& held) {
    const double weight = settings_.subject.events.matches(held) ? settings_.weight_of(held.action()) : 0;
    std::set<std::string> values;
    for (const value item : held.get(*settings_.subject.of).each())
      if (weight > 0 && !item.is_nil())
        values.insert(canonical(item));
    if (values.empty())
      return true;
    const auto recent = static_cast<double>(fading{held.time(), weight}.at(at_, settings_.half_life));
    const auto count_in = [&](candidate& into) {
      into.recent += recent;
      into.lasting += weight;
      return ++into.events;
    };
    for (const std::string& packed : values)
      if (candidate& own = candidates_[packed]; count_in(own) <= most_evidence)
        own.evidence.add().put_map("id", held.id(), "action", held.action(), "target",
                                   held.get({event_field::part::target, {}}), "time", held.time());
    return count_in(all_) < most_events;
  }

  std::string guesses() const {
    std::vector<std::pair<double, const std::string*>> ranked;
    ranked.reserve(candidates_.size());
    for (const auto& [packed, own] : candidates_)
      ranked.emplace_back((own.recent + settings_.prior * own.lasting / all_.lasting) / (all_.recent + settings_.prior),
                          &packed);
    std::ranges::sort(ranked, [](const auto& left, const auto& right) {
      return left.first != right.first ? left.first > right.first
                                       : std::is_lt(compare(value{*left.second}, value{*right.second}));
    });
    const auto shown = [](double share) { return std::round(share * 1e4) / 1e4; };
    collector out;
    for (const auto& [score, packed] : std::span{ranked}.first(std::min(ranked.size(), settings_.subject.limit))) {
      const candidate& own = candidates_.at(*packed);
      out.add().put_map("value", raw{*packed}, "score", shown(score), "recent", shown(own.recent), "long_term",
                        shown(own.lasting / all_.lasting), "events", own.events, "evidence",
                        raw{own.evidence.as_list()});
    }
    return pack_map("guesses", raw{out.as_list()}, "recent", shown(all_.recent), "events", all_.events);
  }

private:
  const intent_settings& settings_;
  moment at_;
  candidate all_;
  absl::flat_hash_map<std::string, candidate> candidates_;
};

} // namespace

std::string guess_intent(context& host, history& past, const field& request, const service_definition& reader) {
  const calendar& zone = host.defs().zone;
  const intent_settings settings{request, zone};
  reader.check_may_see(settings.subject);
  const moment now = host.now().wall;
  const moment at = request["at"] ? request["at"].time(zone) : now;
  intent_tally seen{settings, at};
  past.scan(host, settings.subject.span_at(at), event_log::order::falling, now,
            [&](const stored_event& held) { return seen.add(held); });
  return seen.guesses();
}

} // namespace troupe
