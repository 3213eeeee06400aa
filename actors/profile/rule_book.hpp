#pragma once

#include "actors/profile/history.hpp"
#include "actors/profile/items.hpp"

namespace troupe {

/// What rules remember of one user: who was paid, what is awaited, the stages last seen, and the items that have yet to
/// reach their streams. All of it follows from journal items alone, so every copy has the same.
class rule_book {
public:
  /// When its profile must next attend, from what `save` packed.
  static std::optional<moment> alarm_in(value saved) { return optional_moment_of(saved.item(0)); }

  void restore(value saved);
  void save(packer& out) const;
  std::size_t memory() const;

  /// `past` must have the event already.
  void test(context& host, history& past, value rules, const stored_event& added, moment arrived);
  /// Ends the waits that were due by `time`. Those of rules that are not named come to nothing.
  void pass_deadline(context& host, history& past, moment time, value rule_names);
  void note_delivered(std::uint64_t number);
  /// The last that was entered, or nil.
  value stage(std::string_view feature_name) const;
  void enter_stage(context& host, moment time, std::string_view feature_name, value next, std::string_view stream);
  void forget_all_but_payments();

  bool has_work() const { return !waits_.empty() || !owed_.empty(); }

  /// Both are for the owner. The first returns when to call it again.
  instant deliver(context& host);
  std::optional<moment> next_deadline() const {
    return waits_.empty() ? std::nullopt : std::optional{waits_.begin()->first};
  }
  std::string inspect() const;

private:
  /// For an event that must not come.
  struct wait {
    std::size_t bytes() const { return sizeof *this + rule.size() + id.size() + body.size(); }

    std::string rule; ///< Packed.
    moment time;
    std::string id;
    std::string body;
  };
  struct reward {
    std::size_t bytes() const { return sizeof *this + stream.size() + item.size(); }

    std::string stream;
    std::string item;
    instant next_try = instant::min();
  };

  void owe(std::string_view stream, std::string item);
  bool may_pay(const rule_definition& rule, moment at) const;
  void pay_if_earned(context& host, history& past, const rule_definition& rule, const stored_event& cause, moment at);

  std::vector<std::pair<std::string, moment>> paid_;       ///< When each rule last did.
  std::map<std::string, std::string, std::less<>> stages_; ///< Packed, by feature.
  std::multimap<moment, wait> waits_;
  std::map<std::uint64_t, reward> owed_; ///< By number.
  std::size_t bytes_ = 0;                ///< Of waits and rewards.
  std::uint64_t rewards_ = 0;
  moment latest_ = dawn; ///< That a rule was tested for.
};

} // namespace troupe
