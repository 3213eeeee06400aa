#pragma once

#include "actors/entity.hpp"
#include "actors/terminal/messages.hpp"

#include <absl/functional/function_ref.h>

namespace troupe {

/// One agent's actor: which terminal next, and who waits. It stores nothing, and only offers a
/// terminal's name, which the caller then claims from the terminal itself.
class pool final : public entity {
public:
  /// Of each priority.
  static constexpr std::size_t most_waiters = 10'000;

  void restore(std::string_view /*state*/) override {}
  verdict apply(context& /*host*/, std::string_view /*item*/) override { return verdict::failed; }
  void save(context& /*host*/, snapshot& /*out*/) override {}

  void attend(context& host) override;
  void handle(context& host, value message, reply& done) override;

  bool resident() const override { return !members_.empty(); }
  bool can_leave() const override { return true; }
  bool is_brief() const override { return true; }
  std::size_t memory() const override;
  std::string inspect(context& host) override;

private:
  struct member {
    std::shared_ptr<const terminal_definition> definition;
    std::optional<terminal_report> report = {};
    std::uint64_t last_offer = 0;
    instant offer_ends = never; ///< Set from an offer until the terminal reports its claim.
    bool serves_high = false;   ///< Its last offer was to a caller of high priority.
  };
  /// Most headroom first, then most quota left over long periods, then least recently lent.
  using rank = std::tuple<std::int64_t, std::int64_t, std::uint64_t, std::string_view>;
  /// When a caller first came, and a number to break ties.
  using turn = std::pair<std::int64_t, std::uint64_t>;
  struct waiter {
    instant deadline;
    reply done;
  };
  /// Callers who want the same wait in one line, so one that cannot be served costs one look.
  using lines = std::map<wish, std::map<turn, waiter>>;

  void follow_catalog(context& host);
  void call_roll(context& host);
  static std::optional<rank> rank_of(const member& held);
  void change(member& held, absl::FunctionRef<void()> edit);
  void take_report(context& host, const terminal_report& report);
  void enqueue(context& host, value message, reply& done);
  member* best_for(const wish& wanted);
  void serve(context& host);
  /// Returns whether the line is left.
  bool dismiss(lines::iterator line, turn place, answer outcome);
  /// Dismisses the waiters for whom `outcome_for` gives an error.
  void dismiss_if(absl::FunctionRef<std::optional<error>(const wish&, const waiter&)> outcome_for);
  std::optional<error> exhaustion(context& host, const wish& wanted) const;
  error shortage(context& host, const wish& wanted) const;
  std::int64_t reserved_terminals() const;

  std::map<std::string, member, std::less<>> members_;
  std::map<rank, member*> free_;
  std::set<std::pair<instant, member*>> offers_;
  lines lines_;
  std::map<std::pair<instant, turn>, lines::iterator> deadlines_;
  std::array<std::size_t, 3> waiting_{}; ///< By priority.
  std::int64_t logged_in_ = 0;
  std::int64_t usable_ = 0; ///< Logged in, with quota for the day and the month.
  std::int64_t lent_to_high_ = 0;
  pool_settings sharing_;
  instant next_roll_call_ = never;
  std::uint64_t sequence_ = 0;
  std::uint64_t catalog_version_ = 0;
};

} // namespace troupe
