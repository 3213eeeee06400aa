#include "actors/terminal/ledger.hpp"

namespace troupe {
namespace {

/// Bounds how long ago the commands of a crashed terminal can have been sent.
constexpr duration credit_life = 1min;

} // namespace

void ledger::void_credit() {
  is_stale_ = is_stale_ || quota_.block() > 0 || is_open_;
  stored_ = {};
  if (storing_)
    storing_ = grant{};
}

bool ledger::covers(const clocks& now, std::int64_t cost) const {
  const auto holds = [&](const grant& held) { return spent_ + cost <= held.through && now.wall < held.until; };
  // After a crash either record may be the last, so both must cover the command.
  return quota_.block() == 0 || (holds(stored_) && (!storing_ || holds(*storing_)));
}

void ledger::spend(const clocks& now, std::int64_t cost) {
  quota_.spend(now, cost);
  is_open_ = true;
  spent_ += cost;
}

bool ledger::wants_credit(const clocks& now, std::int64_t cost) const {
  const std::int64_t block = quota_.block();
  return block > 0 &&
         (stored_.through - spent_ < std::max(block / 2 + 1, cost) || stored_.until <= now.wall + credit_life / 2);
}

void ledger::prepare(packer& out, const clocks& now, std::optional<std::int64_t> cost) {
  const std::int64_t block = cost ? std::max(quota_.block(), *cost) : 0;
  const moment until = now.wall + credit_life;
  quota_.save(out, now, {block, until});
  storing_ = grant{spent_ + block, until};
  is_open_ = block > 0 || quota_.in_flight();
  is_stale_ = false;
}

void ledger::on_stored(bool succeeded) {
  // A failed write may have reached the disk even so.
  const grant written = storing_.value_or(grant{});
  stored_ = succeeded ? written : grant{std::min(stored_.through, written.through), stored_.until};
  storing_.reset();
  is_stale_ = is_stale_ || !succeeded;
}

} // namespace troupe
