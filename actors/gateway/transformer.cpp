#include "actors/gateway/transformer.hpp"

#include "actors/gateway/cells.hpp"
#include "schemas/digest.hpp"
#include "schemas/json.hpp"
#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <absl/container/inlined_vector.h>

namespace troupe {
namespace {

constexpr std::array<std::string_view, 6> event_keys{"id", "user", "action", "target", "time", "attrs"};

/// What an event has under each of those, going to Lua or coming back. Throws a refusal.
std::array<value, event_keys.size()> parts_of(value whole) {
  std::array<value, event_keys.size()> parts;
  for (const auto [key, content] : whole.members()) {
    const auto* found = std::ranges::find(event_keys, key.text());
    if (found == event_keys.end())
      refuse("lua: {} (other facts go in event.attrs)", unknown("key", key.text(), event_keys));
    parts.at(static_cast<std::size_t>(found - event_keys.begin())) = content;
  }
  return parts;
}

/// Whatever is made from a looked-up attr counts as looked up, so that an event sent again after the
/// table has changed is still a duplicate.
struct step_applier {
  void set(const event_field& part, std::string packed, bool looked_up) const {
    subject.set(part, value{subject.keep(std::move(packed))}, zone, looked_up);
  }

  bool any_looked_up(const std::vector<event_field>& parts) const {
    return std::any_of(parts.begin(), parts.end(), [&](const event_field& each) { return subject.is_looked_up(each); });
  }

  /// Only an attr or the target can go.
  void remove(const event_field& part) const {
    if (part.which == event_field::part::target ||
        (part.which == event_field::part::attr && subject.find(part.attr_name) != nullptr))
      subject.set(part, {}, zone);
  }

  bool operator()(const filter_step& step) const { return step.test.matches(subject, subject.action) == step.keeps; }

  bool operator()(const rename_step& step) const {
    // All at once, so that two can change places.
    absl::InlinedVector<std::pair<value, bool>, 8> moved;
    for (const auto& each : step.moves)
      moved.emplace_back(subject.get(each.first), subject.is_looked_up(each.first));
    for (const auto& each : step.moves)
      remove(each.first);
    for (std::size_t index = 0; index < moved.size(); ++index)
      if (!moved[index].first.is_nil())
        subject.set(step.moves[index].second, moved[index].first, zone, moved[index].second);
    return true;
  }

  bool operator()(const merge_step& step) const {
    std::vector<value> items;
    for (const event_field& part : step.parts)
      for (const value item : subject.get(part).each())
        if (!item.is_nil())
          items.push_back(item);
    std::string joined;
    for (const value& item : items)
      joined.append(&item == items.data() ? "" : step.separator.value_or("")).append(text_of(item));
    if (!items.empty())
      set(step.into, step.separator ? pack(joined) : pack(items), any_looked_up(step.parts));
    return true;
  }

  bool operator()(const split_step& step) const {
    const attr* found = subject.find(step.subject.attr_name);
    if (found == nullptr || found->content.is_nil() || found->content.is_list())
      return true;
    collector pieces;
    // A cell with one piece may have been taken for a number already.
    if (!found->content.is_string())
      pieces.add().put(found->content);
    for (const std::string_view piece : split_text(found->content.text(), step.separator))
      put_cell(pieces.add(), piece);
    set(step.subject, pieces.as_list(), found->looked_up);
    return true;
  }

  bool operator()(const map_step& step) const {
    const value given = subject.get(step.subject);
    packer out;
    if (given.is_list())
      out.list(given.size());
    for (const value item : given.each()) {
      const auto found = step.values.find(text_of(item));
      out.put(raw{found != step.values.end() ? found->second : step.fallback.empty() ? item.packed() : step.fallback});
    }
    if (!given.is_nil() || !step.fallback.empty())
      set(step.into, out.take(), subject.is_looked_up(step.subject));
    return true;
  }

  bool operator()(const drop_step& step) const {
    for (const event_field& part : step.parts)
      remove(part);
    return true;
  }

  bool operator()(const hash_step& step) const {
    for (const event_field& part : step.parts) {
      const value given = subject.get(part);
      packer out;
      if (given.is_list())
        out.list(given.size());
      for (const value item : given.each())
        out.put(in_hex(keyed_hash(text_of(item), step.key)));
      if (!given.is_nil())
        set(part, out.take(), subject.is_looked_up(part));
    }
    return true;
  }

  bool operator()(const compute_step& step) const {
    absl::InlinedVector<number, 8> inputs;
    for (const event_field& part : step.inputs) {
      const value given = subject.get(part);
      if (given.is_nil())
        return true;
      if (!given.is_number())
        refuse("compute: {} is {}, not a number", in_quotes(part.name()), in_quotes(text_of(given)));
      inputs.push_back(given.number());
    }
    const auto sum = step.sum.evaluate({inputs.data(), inputs.size()});
    if (!sum)
      refuse("compute: {} would not be a finite number", in_quotes(step.into.name()));
    set(step.into, pack(*sum), any_looked_up(step.inputs));
    return true;
  }

  bool operator()(const lua_step& step) const {
    thread_local packer before;
    before.clear();
    subject.put(before);
    check_event_size(before.size());
    const value outcome{subject.keep(step.function.call(value{before.bytes()}, true))};
    if (outcome.item(0).is_boolean() && !outcome.item(0).boolean())
      return false;
    if (const value given = outcome.item(0); !given.is_nil() && !given.is_boolean() && !given.is_map())
      refuse("lua: it must return one event, false or nothing, not {}", describe_type(given));
    const value left = outcome.item(0).is_map() ? outcome.item(0) : outcome.item(1);
    const auto parts = parts_of(left);
    const auto original = parts_of(value{before.bytes()});
    const std::vector<attr> old_attrs = std::exchange(subject.attrs, {});
    for (std::size_t at = 0; at + 1 < parts.size(); ++at)
      if (const std::string_view key = event_keys.at(at);
          !same(parts.at(at), original.at(at)) && (!parts.at(at).is_nil() || (key != "id" && key != "time")))
        subject.set(event_field::incoming(key), parts.at(at), zone);
    const bool may_be_derived =
        std::any_of(old_attrs.begin(), old_attrs.end(), [](const attr& each) { return each.looked_up; });
    for (const auto [name, content] : parts.back().members()) {
      const auto was = std::ranges::lower_bound(old_attrs, name.text(), {}, &attr::name);
      const bool is_unchanged = was != old_attrs.end() && was->name == name.text() && same(was->content, content);
      subject.set_attr(name, content, is_unchanged ? was->looked_up : may_be_derived);
    }
    return true;
  }

  bool operator()(const lookup_step& /*step*/) const { return true; }
  bool operator()(const call_step& /*step*/) const { return true; }

  event& subject;
  const calendar& zone;
};

} // namespace

bool apply_step(const transform_step& step, event& subject, const calendar& zone) {
  return std::visit(step_applier{subject, zone}, step);
}

std::string_view name_of(const transform_step& step) {
  constexpr std::array<std::string_view, std::variant_size_v<transform_step>> names{
      "filter", "rename", "merge", "split", "map", "drop", "hash", "compute", "lua", "lookup", "call"};
  const auto* test = std::get_if<filter_step>(&step);
  return test != nullptr && !test->keeps ? "exclude" : names.at(step.index());
}

} // namespace troupe
