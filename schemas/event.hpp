#pragma once

#include "schemas/calendar.hpp"
#include "schemas/packer.hpp"

#include <array>
#include <forward_list>
#include <span>
#include <vector>

namespace troupe {

/// Throws a refusal if that is past the limit for an event.
void check_event_size(std::size_t bytes);

struct attr {
  std::string_view name;
  value content;
  bool looked_up = false;
};

/// Names a part of an event, as `of`, `where` and `by` do.
struct event_field {
  enum class part : std::uint8_t { target, time, action, attr, user, id };

  /// `attrs.time` reaches an attr whose name is taken.
  static event_field named(std::string_view name);
  /// As `named`, for an event on its way in, whose user and id can be named too.
  static event_field incoming(std::string_view name);
  std::string name() const;
  bool operator==(const event_field&) const = default;

  part which;
  std::string attr_name;
};

/// An event on its way in. It points into the request that brought it, and into its own `keep`.
struct event {
  std::string_view id; ///< Empty until one is made for it.
  std::string_view user;
  std::string_view action;
  std::string_view target; ///< Empty if there is none.
  std::optional<moment> time;
  std::vector<attr> attrs; ///< In order of name.

  /// Replaces this event with the one that a client sent. Throws a refusal.
  void read(value sent, const calendar& zone);

  const attr* find(std::string_view name) const;
  /// Does nothing if there is an attr of that name already.
  void add(attr extra);
  /// As `add`, for a cell of a table. Throws a refusal if it is no attr.
  void add_looked_up(std::string_view name, value content);
  /// Nil if it lacks it. It lasts as `keep` does.
  value get(const event_field& wanted) const;
  /// Nil removes an attr or the target. `content` must last as long as the event. Throws a refusal.
  void set(const event_field& part, value content, const calendar& zone, bool looked_up = false);
  /// As `set`, for an attr whatever its name. Both must last.
  void set_attr(value name, value content, bool looked_up);
  /// Whether that part was looked up, or made from one that was.
  bool is_looked_up(const event_field& part) const;
  /// Packs it as `read` takes it.
  void put(packer& out) const;
  /// Holds bytes until the next `read`.
  std::string_view keep(std::string bytes) const { return kept_.emplace_front(std::move(bytes)); }

  /// Packs all but the user, the id and the time, for `stored_event` to read.
  void pack_body(packer& out) const;

private:
  std::string_view read_id(std::string_view name, value sent) const;
  void read_attrs(value sent);

  mutable std::forward_list<std::string> kept_;
};

/// A view of an event as the journal and the snapshots hold it.
class stored_event {
public:
  stored_event(moment time, std::string_view id, std::string_view body);

  moment time() const { return time_; }
  bool has_own_time() const { return !time_defaulted_; }
  std::string_view id() const { return id_; }
  std::string_view action() const { return action_.text(); }
  /// Empty if it has none.
  std::string_view target() const { return target_.text(); }
  std::string_view body() const { return {action_.start() - 1, attrs_.next().next().start()}; }
  /// A map of those that were not looked up.
  value own_attrs() const { return attrs_; }
  value looked_up_attrs() const { return attrs_.next(); }
  /// Nil if the event lacks it. It may point into this view.
  value get(const event_field& wanted) const;

  /// Whether a client that sent this, and later the other, meant the same event.
  bool same_content(const stored_event& again) const;
  /// Its body with the attrs of two maps. Only those that were `made` replace its own. The rest count as looked up.
  std::string body_with(value made, value looked_up) const;
  /// Packs it as `profile.events` shows it, without the `hidden` attrs.
  void put(packer& out, std::string_view user, std::span<const std::string> hidden = {}) const;

private:
  moment time_;
  std::string_view id_;
  bool time_defaulted_;
  value action_;
  value target_;
  value attrs_; ///< The map of looked-up attrs follows it.
  mutable std::array<char, longest_head> packed_time_{};
};

} // namespace troupe
