#include "schemas/event.hpp"

#include "schemas/error.hpp"
#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cmath>

namespace troupe {
namespace {

enum event_key : std::uint8_t { id_key, user_key, action_key, target_key, time_key, attrs_key };
constexpr std::array<std::string_view, 6> event_keys{"id", "user", "action", "target", "time", "attrs"};

void check_attr_name(value name) {
  if (!name.is_string() || name.text().empty() || !is_utf8(name.text()))
    refuse("an attr's name must be text that is not empty");
}

void check_attr(std::string_view name, value content) {
  for (const value item : content.each()) {
    if (item.kind() == type::text) {
      if (!is_utf8(item.text()))
        refuse("attr {} is not valid UTF-8", in_quotes(name));
    } else if (item.is_number()) {
      if (!item.is_integer() && !std::isfinite(item.number()))
        refuse("attr {} is not a finite number", in_quotes(name));
    } else if (!item.is_nil() && !item.is_boolean()) {
      refuse("attr {} holds {}; an attr is nil, a boolean, a number, text, or a list of those", in_quotes(name),
             describe_type(item));
    }
  }
}

template <class Attrs>
auto position_of(Attrs& attrs, std::string_view name) {
  return std::partition_point(attrs.begin(), attrs.end(), [&](const attr& held) { return held.name < name; });
}

} // namespace

void check_event_size(std::size_t bytes) {
  if (bytes > limits::event_bytes)
    refuse("the event is larger than {} KiB", limits::event_bytes / kib);
}

void event::read(value sent, const calendar& zone) {
  kept_.clear();
  if (!sent.is_map())
    refuse("an event is a map, not {}", describe_type(sent));
  std::array<value, event_keys.size()> parts;
  for (const auto [key, content] : sent.members()) {
    const auto* found = std::find(event_keys.begin(), event_keys.end(), key.text());
    if (found == event_keys.end())
      refuse("{} (other facts go in attrs)", unknown("key", key.text(), event_keys));
    value& part = parts[static_cast<std::size_t>(found - event_keys.begin())];
    if (!part.is_nil())
      refuse("{} is given twice", *found);
    part = content;
  }
  user = read_id("user", parts[user_key]);
  action = read_id("action", parts[action_key]);
  id = parts[id_key].is_nil() ? "" : read_id("id", parts[id_key]);
  target = parts[target_key].is_nil() ? "" : read_id("target", parts[target_key]);
  read_attrs(parts[attrs_key]);
  try {
    time = parts[time_key].is_nil() ? std::nullopt : std::optional{zone.read(parts[time_key])};
  } catch (const refusal& problem) {
    refuse("time: {}", problem.what());
  }
}

std::string_view event::read_id(std::string_view name, value sent) const {
  if (!sent.is_string()) {
    if (auto digits = whole_text(sent))
      return keep(std::move(*digits));
    if (sent.is_nil())
      refuse("{} is required", name);
    refuse("{} must be text or an exact whole number, not {}", name,
           sent.is_number() ? fmt::format("{}", static_cast<double>(sent.number())) : describe_type(sent));
  }
  const std::string_view text = sent.text();
  if (text.empty())
    refuse("{} is empty", name);
  if (text.size() > limits::id_bytes)
    refuse("{} has {} bytes, and the limit is {}", name, text.size(), limits::id_bytes);
  if (!is_utf8(text))
    refuse("{} is not valid UTF-8", name);
  return text;
}

void event::read_attrs(value sent) {
  attrs.clear();
  // PHP and Lua pack an empty map as an empty list.
  if (!sent.is_nil() && !sent.is_map() && !(sent.is_list() && sent.size() == 0))
    refuse("attrs must be a map, not {}", describe_type(sent));
  check_event_size(sent.size());
  for (const auto [key, content] : sent.members()) {
    check_attr_name(key);
    check_attr(key.text(), content);
    attrs.push_back({key.text(), content});
  }
  if (attrs.size() < 2)
    return;
  std::sort(attrs.begin(), attrs.end(), [](const attr& left, const attr& right) { return left.name < right.name; });
  const auto repeated = std::adjacent_find(attrs.begin(), attrs.end(),
                                           [](const attr& left, const attr& right) { return left.name == right.name; });
  if (repeated != attrs.end())
    refuse("attr {} is given twice", in_quotes(repeated->name));
}

const attr* event::find(std::string_view name) const {
  const auto at = position_of(attrs, name);
  return at != attrs.end() && at->name == name ? &*at : nullptr;
}

void event::add(attr extra) {
  if (find(extra.name) == nullptr)
    attrs.insert(position_of(attrs, extra.name), extra);
}

void event::add_looked_up(std::string_view name, value content) {
  check_attr(name, content);
  if (!name.empty())
    add({name, content, true});
}

value event::get(const event_field& wanted) const {
  const auto text = [&](std::string_view part) { return part.empty() ? value{} : value{keep(pack(part))}; };
  switch (wanted.which) {
  case event_field::part::target: return text(target);
  case event_field::part::action: return text(action);
  case event_field::part::time: return value{keep(pack(time))};
  case event_field::part::user: return text(user);
  case event_field::part::id: return text(id);
  default: {
    const attr* found = find(wanted.attr_name);
    return found != nullptr ? found->content : value{};
  }
  }
}

bool event::is_looked_up(const event_field& part) const {
  const attr* found = part.which == event_field::part::attr ? find(part.attr_name) : nullptr;
  return found != nullptr && found->looked_up;
}

void event::set(const event_field& part, value content, const calendar& zone, bool looked_up) {
  const std::string& name = part.attr_name;
  if (part.which == event_field::part::target) {
    target = content.is_nil() ? "" : read_id("target", content);
  } else if (part.which == event_field::part::action) {
    action = read_id("action", content);
  } else if (part.which == event_field::part::time) {
    time = zone.read(content);
  } else if (part.which == event_field::part::user) {
    user = read_id("user", content);
  } else if (part.which == event_field::part::id) {
    id = read_id("id", content);
  } else {
    set_attr(value{keep(pack(name))}, content, looked_up);
  }
}

void event::set_attr(value name, value content, bool looked_up) {
  check_attr_name(name);
  check_attr(name.text(), content);
  if (find(name.text()) != nullptr)
    attrs.erase(position_of(attrs, name.text()));
  if (!content.is_nil())
    add({name.text(), content, looked_up});
}

void event::put(packer& out) const {
  out.map(6).put_all("id", id, "user", user, "action", action, "target",
                     target.empty() ? std::nullopt : std::optional{target}, "time", time, "attrs");
  out.map(attrs.size());
  for (const attr& held : attrs)
    out.put_all(held.name, held.content);
}

void event::pack_body(packer& out) const {
  out.put_all(!time.has_value(), action);
  if (target.empty())
    out.put(std::nullopt);
  else
    out.put(target);
  for (const bool looked_up : {false, true}) {
    const auto belongs = [&](const attr& held) { return held.looked_up == looked_up; };
    out.map(static_cast<std::size_t>(std::count_if(attrs.begin(), attrs.end(), belongs)));
    for (const attr& held : attrs)
      if (belongs(held))
        out.put_all(held.name, held.content);
  }
}

event_field event_field::named(std::string_view name) {
  if (name == "target")
    return {part::target, {}};
  if (name == "time")
    return {part::time, {}};
  if (name == "action")
    return {part::action, {}};
  constexpr std::string_view prefix = "attrs.";
  return {part::attr, std::string{name.substr(name.starts_with(prefix) ? prefix.size() : 0)}};
}

event_field event_field::incoming(std::string_view name) {
  return name == "user" ? event_field{part::user, {}} : name == "id" ? event_field{part::id, {}} : named(name);
}

std::string event_field::name() const {
  switch (which) {
  case part::user: return "user";
  case part::id: return "id";
  case part::target: return "target";
  case part::time: return "time";
  case part::action: return "action";
  default: return named(attr_name) == *this ? attr_name : "attrs." + attr_name;
  }
}

stored_event::stored_event(moment time, std::string_view id, std::string_view body)
    : time_{time}, id_{id}, time_defaulted_{value{body}.boolean()}, action_{body.substr(1)}, target_{action_.next()},
      attrs_{target_.next()} {}

value stored_event::get(const event_field& wanted) const {
  switch (wanted.which) {
  case event_field::part::target: return target_;
  case event_field::part::action: return action_;
  case event_field::part::time:
    pack(time_).copy(packed_time_.data(), packed_time_.size());
    return value{packed_time_.data()};
  default: {
    const value own = attrs_[wanted.attr_name];
    return own.is_nil() ? attrs_.next()[wanted.attr_name] : own;
  }
  }
}

bool stored_event::same_content(const stored_event& again) const {
  if ((time_ != again.time_ && !time_defaulted_ && !again.time_defaulted_) || !same(action_, again.action_) ||
      !same(target_, again.target_))
    return false;
  if (same(attrs_, again.attrs_))
    return true;
  // A pipeline that has changed since may give it an attr, which a backfill has then added here as looked up.
  absl::flat_hash_set<std::string_view> added;
  for (const member each : looked_up_attrs().members())
    added.insert(each.key.text());
  for (const member each : attrs_.members())
    added.erase(each.key.text());
  collector rest;
  for (const auto [name, content] : again.attrs_.members())
    if (!added.contains(name.text()))
      rest.add().put_all(name, content);
  return same(attrs_, value{rest.as_map().c_str()});
}

std::string stored_event::body_with(value made, value looked_up) const {
  event changed;
  changed.action = action();
  changed.target = target();
  changed.time = time_defaulted_ ? std::nullopt : std::optional{time_};
  for (const auto [name, content] : attrs_.members())
    changed.add({name.text(), made[name.text()].is_nil() ? content : made[name.text()], false});
  for (const value source : {made, looked_up, looked_up_attrs()})
    for (const auto [name, content] : source.members())
      changed.add({name.text(), content, true});
  packer out;
  changed.pack_body(out);
  return out.take();
}

void stored_event::put(packer& out, std::string_view user, std::span<const std::string> hidden) const {
  collector shown;
  for (const value source : {attrs_, attrs_.next()})
    for (const auto [name, content] : source.members())
      if (std::find(hidden.begin(), hidden.end(), name.text()) == hidden.end())
        shown.add().put_all(name, content);
  out.put_map("id", id_, "user", user, "action", action_, "target", target_, "time", time_, "attrs",
              raw{shown.as_map()});
}

} // namespace troupe
