#pragma once

#include "actors/profile/history.hpp"

namespace troupe {

constexpr kind_id profile_kind_id{1};

/// A message to a profile is a list of one of these and the fields of the command.
enum class profile_verb : std::uint8_t { get, query, events };

/// One user's actor.
class profile final : public entity {
public:
  /// Packs the journal item that adds an event. Returns the event's body within it.
  static std::string_view pack_item(packer& out, const event& added, moment time);
  static bool overdue(std::string_view state, const definitions& defs, moment now);

  void restore(std::string_view state) override;
  verdict apply(context& host, std::string_view item) override;
  void save(context& host, snapshot& out) override;
  void attend(context& host) override;
  void handle(context& host, value message, reply& done) override;
  void on_stored(context& host, const std::optional<error>& failure) override;
  std::size_t memory() const override { return sizeof *this + history_.memory(); }
  std::string inspect(context& host) override;

private:
  std::string get(context& host, const field& request);
  std::string query(context& host, const field& request);
  std::string list_events(context& host, const field& request);

  history history_;
  bool expiring_ = false;
};

} // namespace troupe
