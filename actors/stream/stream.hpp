#pragma once

#include "actors/stream/consumer_group.hpp"

#include <deque>

namespace troupe {

/// One stream's actor: its items, its groups, and the reads that wait.
class stream_keeper final : public entity {
public:
  void restore(std::string_view state) override;
  verdict apply(context& host, std::string_view item) override;
  void save(context& host, snapshot& out) override;
  void attend(context& host) override;
  void handle(context& host, value message, reply& done) override;
  bool is_overdue(context& /*host*/) override { return log_.unscrubbed().has_value(); }
  void on_stored(context& host, const std::optional<error>& failure) override;
  bool resident() const override { return !waiters_.empty() || (is_defined_ && log_.end() > 0); }
  bool can_leave() const override { return true; }
  std::size_t memory() const override { return sizeof *this + log_.memory() + waiters_.size() * sizeof(waiter); }
  std::string inspect(context& host) override;

private:
  struct waiter {
    stream_read asked;
    instant deadline;
    reply done;
  };

  verdict apply_piece(context& host, value piece);
  void check_new_group(context& host, const stream_read& asked) const;
  std::optional<std::string> peek(context& host, stream_read& asked, bool must_answer);
  std::string look_back(context& host, value asked);
  void serve(context& host);
  void expire_items(context& host);

  item_log log_;
  std::map<std::string, consumer_group, std::less<>> groups_;
  std::uint64_t generations_ = 0;
  bool has_acknowledged_ = false;

  std::deque<waiter> waiters_;
  std::set<std::string, std::less<>> founding_; ///< Groups whose start is being stored.
  instant next_expiry_ = instant::min();
  instant next_scrub_ = instant::min();
  bool is_owner_ = false; ///< It has been attended to, which a copy never is.
  bool is_defined_ = false;
};

} // namespace troupe
