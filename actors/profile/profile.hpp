#pragma once

#include "actors/profile/history.hpp"
#include "actors/profile/usage_book.hpp"

namespace troupe {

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
  std::size_t memory() const override { return sizeof *this + history_.memory() + (usage_ ? usage_->memory() : 0); }
  std::string inspect(context& host) override;

private:
  void apply_usage(context& host, std::string_view pieces);
  std::string get(context& host, const field& request, const service_definition& reader);
  std::string query(context& host, const field& request);
  std::string list_events(context& host, const field& request, const service_definition& reader);

  history history_;
  std::unique_ptr<usage_book> usage_; ///< Only in the profile of a service that uses terminals.
  bool expiring_ = false;
};

} // namespace troupe
