#include "actors/profile/feature_reader.hpp"

namespace troupe {

bool feature_reader::put(const declared_feature& subject, packer& out) {
  if (const auto* aggregate = subject.aggregate()) {
    const feature& wanted = **aggregate;
    if (when_.cause && wanted.ago == 0ms && wanted.span_at(when_.at).after >= *when_.cause)
      return past_.put_value(host_, wanted, *when_.cause, when_.now, out);
    return when_.is_present ? past_.put_present_value(host_, *aggregate, when_.now, out)
                            : past_.put_value(host_, wanted, when_.at, when_.now, out);
  }
  const bool had_met_partial = std::exchange(has_met_partial_, false);
  if (const auto* sum = std::get_if<formula>(&subject.form)) {
    put_formula(*sum, out);
  } else {
    const auto& stages = std::get<stage_list>(subject.form).stages;
    const auto found = !past_.is_known_at(host_, when_.at)
                           ? stages.end()
                           : std::ranges::find_if(stages, [&](const auto& each) { return meets(each.second); });
    found == stages.end() ? out.put(std::nullopt) : out.put(found->first);
  }
  return !std::exchange(has_met_partial_, had_met_partial);
}

void feature_reader::put_formula(const formula& sum, packer& out) {
  std::vector<number> numbers;
  for (const std::string& name : sum.names())
    if (const value given = input(name); given.is_number())
      numbers.push_back(given.number());
  out.put(numbers.size() == sum.names().size() ? sum.evaluate(numbers) : std::nullopt);
}

value feature_reader::input(const std::string& name) {
  auto found = inputs_.find(name);
  if (found == inputs_.end()) {
    packer out;
    const bool complete = put(declared_.named(name), out);
    found = inputs_.try_emplace(name, out.take(), complete).first;
  }
  has_met_partial_ = has_met_partial_ || !found->second.second;
  return value{found->second.first};
}

bool feature_reader::meets(const std::vector<condition>& when) {
  return std::ranges::all_of(when, [&](const condition& test) { return test.holds(input(test.subject.attr_name)); });
}

std::vector<std::string> feature_reader::put_map(const std::optional<std::vector<std::string>>& names,
                                                 const service_definition& reader, packer& out) {
  std::vector<std::string> partial;
  const auto put_member = [&](const std::string& name, const declared_feature& subject) {
    out.put(name);
    if (reader.hides(declared_, name))
      out.put(std::nullopt);
    else if (!put(subject, out))
      partial.push_back(name);
  };
  out.map(names ? names->size() : declared_.all().size());
  if (names)
    for (const std::string& name : *names)
      put_member(name, declared_.named(name));
  else
    for (const auto& [name, subject] : declared_.all())
      put_member(name, subject);
  return partial;
}

} // namespace troupe
