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
  /// The terms are events' targets.
  static bool terms_in(std::string_view item, term_visitor visit);

  void restore(std::string_view state) override;
  verdict apply(context& host, std::string_view item) override;
  void save(context& host, snapshot& out) override;
  void attend(context& host) override;
  void handle(context& host, value message, reply& done) override;
  void on_stored(context& host, const std::optional<error>& failure) override;
  bool is_overdue(context& host) override;
  void each_term(context& host, term_visitor visit) override;
  std::size_t memory() const override {
    return sizeof *this + history_.memory() + (usage_ ? usage_->memory() : 0) + (rules_ ? rules_->memory() : 0);
  }
  bool is_brief() const override { return !usage_ && history_.is_short(); }
  void prefetch() const override { history_.prefetch(); }
  std::string inspect(context& host) override;

  history& past() { return history_; }
  /// When it last gained or changed an event or a batch row.
  moment changed_at(context& host);

private:
  struct erasure {
    moment asked;
    moment through;      ///< Nothing from this time or before is taken again. It is later if an event was.
    std::uint64_t salt;  ///< Of the first erasure, so that there is one tombstone.
    std::uint64_t nonce; ///< Of the last.
  };

  rule_book& rules();
  verdict add_event(context& host, const stored_event& added, value rules, moment arrived, bool is_own);
  void test_rules(context& host, value tested, const stored_event& cause, moment arrived);
  void apply_usage(context& host, std::string_view pieces);
  verdict apply_batch(context& host, sequence in);
  verdict amend(context& host, sequence in);
  /// `applied` if it had anything.
  verdict erase(context& host, sequence in);
  void tend_rules(context& host);
  /// The item for a change of stage that has not been journalled, if there is one.
  std::optional<std::string> next_stage(context& host);
  void store(context& host, const std::optional<std::string>& item);

  history history_;
  std::unique_ptr<usage_book> usage_; ///< Only in the profile of a service that uses terminals.
  std::unique_ptr<rule_book> rules_;  ///< Only once a rule has been tested, or a stage entered.
  std::unique_ptr<erasure> erased_;
  moment changed_at_ = dawn;
  bool is_storing_ = false;
  bool is_owner_ = false; ///< It has been attended to, which a copy never is.
};

} // namespace troupe
