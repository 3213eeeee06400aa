#pragma once

#include "actors/profile/history.hpp"
#include "actors/profile/rule_book.hpp"
#include "actors/profile/usage_book.hpp"

namespace troupe {

/// One user's actor.
class profile final : public entity {
public:
  static std::optional<moment> alarm(std::string_view state);
  static bool may_set_alarm(std::string_view item);
  static bool overdue(std::string_view state, const definitions& defs, moment now);

  void restore(std::string_view state) override;
  verdict apply(context& host, std::string_view item) override;
  void save(context& host, snapshot& out) override;
  void attend(context& host) override;
  void handle(context& host, value message, reply& done) override;
  void on_stored(context& host, const std::optional<error>& failure) override;
  std::size_t memory() const override {
    return sizeof *this + history_.memory() + (usage_ ? usage_->memory() : 0) + (rules_ ? rules_->memory() : 0);
  }
  std::string inspect(context& host) override;

private:
  verdict add_event(context& host, const stored_event& added, value rules, moment arrived, bool is_own);
  void expire_events(context& host);
  void tend_rules(context& host);
  void apply_usage(context& host, std::string_view pieces);
  std::string get(context& host, const field& request, const service_definition& reader);
  std::string query(context& host, const field& request);
  std::string list_events(context& host, const field& request, const service_definition& reader);

  history history_;
  std::unique_ptr<usage_book> usage_; ///< Only in the profile of a service that uses terminals.
  std::unique_ptr<rule_book> rules_;  ///< Only once a rule has been tested.
  bool is_storing_ = false;
  bool is_owner_ = false; ///< It has been attended to, which a copy never is.
};

} // namespace troupe
