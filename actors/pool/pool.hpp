#pragma once

#include "actors/entity.hpp"
#include "actors/terminal/messages.hpp"

#include <absl/functional/function_ref.h>

namespace troupe {

/// One agent's actor: which terminal next, and who waits. It stores nothing, and only offers a
/// terminal's name, which the caller then claims from the terminal itself.
class pool final : public entity {
public:
  static constexpr std::size_t most_waiters = 10'000;

  void restore(std::string_view /*state*/) override {}
  verdict apply(context& /*host*/, std::string_view /*item*/) override { return verdict::failed; }
  void save(context& /*host*/, snapshot& /*out*/) override {}

  void attend(context& host) override;
  void handle(context& host, value message, reply& done) override;

  bool resident() const override { return !members_.empty(); }
  bool can_leave() const override { return true; }
  std::size_t memory() const override;
  std::string inspect(context& host) override;

private:
  struct member {
    std::optional<terminal_report> report;
    std::uint64_t last_offer = 0;
    instant offer_ends = never; ///< Set from an offer until the terminal reports its claim.
  };
  /// Most headroom first, then most quota left over long periods, then least recently lent.
  using rank = std::tuple<std::int64_t, std::int64_t, std::uint64_t, std::string>;
  /// When a caller first came, and a number to break ties.
  using turn = std::pair<std::int64_t, std::uint64_t>;

  struct waiter {
    instant deadline;
    std::int64_t commands;
    reply done;
  };

  void follow_catalog(context& host);
  void call_roll(context& host);
  void change(const std::string& terminal_no, member& held, absl::FunctionRef<void()> edit);
  void take_report(context& host, const terminal_report& report);
  void enqueue(context& host, value message, reply& done);
  void serve(context& host);
  std::map<turn, waiter>::iterator dismiss(std::map<turn, waiter>::iterator at, answer outcome);
  std::optional<error> exhaustion(context& host, std::int64_t commands) const;
  error shortage(context& host) const;

  std::map<std::string, member, std::less<>> members_;
  std::set<rank> free_;
  std::set<std::pair<instant, std::string>> offers_;
  std::map<turn, waiter> waiters_;
  std::set<std::pair<instant, turn>> deadlines_;
  instant next_roll_call_ = never;
  std::uint64_t sequence_ = 0;
  std::uint64_t catalog_version_ = 0;
};

} // namespace troupe
