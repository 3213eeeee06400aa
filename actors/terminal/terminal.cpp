#include "actors/terminal/terminal.hpp"

namespace troupe {
namespace {

using item_type = terminal_record::item_type;

/// How long a command may wait for a sliding quota before its caller is told `busy`.
duration patience_of(const conversation::errand& waiting) {
  return waiting.timeout ? std::max<duration>(*waiting.timeout, 5s) : longest_quota_wait;
}

} // namespace

verdict terminal::apply(context& host, std::string_view item) {
  record_.apply(item);
  if (started_)
    host.wake_at(host.now().steady);
  return verdict::applied;
}

void terminal::attend(context& host) {
  leave_by_ = host.leave_by();
  follow_catalog(host);
  finish_exchange(host, session_.on_time(host));
  const clocks now = host.now();
  end_stale_conversation(now.steady);
  headroom room = ledger_.limits().room(now);
  instant next = never;
  wants_to_send_ = false;
  if (conversation_) {
    next = send_next(host, room);
    end_stale_conversation(now.steady);
  }
  if (!conversation_) {
    steer_session(host, room);
    next = send_next(host, room);
  }
  store_what_is_due(host);
  room = ledger_.limits().room(now);
  tell_pool(host, room);
  next = std::min({next, session_.next_time(now.steady), conversation_ ? conversation_->expiry() : never,
                   store_retry_ > now.steady ? store_retry_ : never, leave_by_ > now.steady ? leave_by_ : never});
  // While an exchange is open nothing can use more headroom, and its end brings us here again.
  host.wake_at(session_.in_exchange() || !resident() ? next : std::min(next, room.grows));
}

void terminal::follow_catalog(context& host) {
  const definitions& defs = host.defs();
  const auto found = defs.terminals.find(host.key());
  const auto current = found == defs.terminals.end() ? nullptr : found->second;
  if (current)
    remote_ = named_in(defs.hosts, "host", current->host);
  if (!std::exchange(started_, true)) {
    claims_ = host.random();
    if (!record_.ledger.empty())
      ledger_.limits().restore(value{record_.ledger}, defs.zone, host.now(), remote_ ? remote_->timeout : 5s);
  }
  if (current && current != definition_) {
    ledger_.limits().configure(*current, defs.zone, host.now());
    ledger_.void_credit();
    reported_ = {};
  }
  definition_ = current;
}

void terminal::finish_exchange(context& host, const std::optional<session::ending>& ended) {
  if (!ended)
    return;
  const clocks now = host.now();
  ledger_.limits().settle(now, ended->reply ? 0ms : remote_->timeout);
  if (session_.state() == terminal_state::login_failed) {
    record_.denied_revision = session_.revision();
    record_.denial_reason = session_.reason();
    denial_unstored_ = true;
  }
  if (ended->was_own || !conversation_)
    return;
  if (ended->reply)
    conversation_->take_reply(*ended->reply, now.steady);
  else
    conversation_->fail_all(ended->failure, now.steady);
}

void terminal::end_stale_conversation(instant now) {
  if (!conversation_)
    return;
  if (conversation_->link_number() != session_.link_number())
    conversation_->fail_all(session_.reason(), now);
  if (now >= leave_by_ && !conversation_->in_flight())
    conversation_->fail_all("the terminal had to leave its node", now);
  if (conversation_->expiry() <= now)
    conversation_.reset();
}

bool terminal::is_denied() const { return definition_ && record_.denied_revision == definition_->revision; }

bool terminal::is_in_service() const {
  return definition_ && record_.logged_out_of != definition_->created && !is_denied();
}

void terminal::steer_session(context& host, const headroom& room) {
  if (session_.is_linked() && (session_.is_leaving() || !is_wanted() || !session_.logs_in_as(*definition_, *remote_))) {
    // A polite logout is worth a short wait for quota, but not a long one.
    session_.close(host, room.lasting > 0 && room.slides_open < host.now().steady + 2s && !store_failure_);
    opened_for_.reset();
  }
  if (session_.is_linked())
    return;
  if (!is_wanted()) {
    opened_for_.reset();
    if (is_denied())
      return session_.rest(host, terminal_state::login_failed, record_.denial_reason);
    return session_.rest(host, terminal_state::logged_out,
                         leave_by_ != never ? "it is leaving this node"
                         : definition_      ? "terminal.logout"
                                            : "not in the catalog");
  }
  const intent wanted{definition_->revision, remote_->revision, record_.logins_asked};
  if (std::exchange(opened_for_, wanted) != wanted)
    session_.open(host, definition_, remote_);
  session_.dial_if_due(host, room.now > 0);
}

std::int64_t terminal::left_for_holders(const headroom& room) const {
  const bool saves_one_for_reset = remote_ && remote_->reset && room.lasting != unlimited;
  return std::max<std::int64_t>(room.lasting - (saves_one_for_reset ? 1 : 0), 0);
}

instant terminal::send_next(context& host, const headroom& room) {
  const clocks now = host.now();
  conversation::errand* const waiting = conversation_ ? conversation_->next(now.steady) : nullptr;
  if (conversation_ ? waiting == nullptr : !session_.has_chore(now.steady))
    return never;
  if (waiting == nullptr || !conversation_) {
    wants_to_send_ = room.now > 0;
    if (wants_to_send_ && ledger_.covers(now)) {
      ledger_.spend(now);
      session_.send_chore(host);
    }
    return never;
  }
  const instant gives_up = waiting->waiting_since + patience_of(*waiting);
  if (left_for_holders(room) == 0) {
    conversation_->fail_first(
        {error_code::quota_exhausted,
         fmt::format("the terminal's quota is spent until {}", host.defs().zone.format(room.lasting_until)),
         pack_map("returns_at", room.lasting_until)},
        now.steady);
  } else if (room.now > 0 && ledger_.covers(now)) {
    wants_to_send_ = true;
    ledger_.spend(now);
    session_.send(host, conversation_->take_command(), waiting->timeout);
  } else if (room.now > 0 && store_failure_) {
    wants_to_send_ = true;
    conversation_->fail_first({error_code::unavailable, "quota cannot be stored: " + store_failure_->message},
                              now.steady);
  } else if (std::max(room.slides_open, now.steady) >= gives_up) {
    conversation_->fail_first({error_code::busy, "the terminal's quota has no room for longer than a command may wait"},
                              now.steady);
  } else {
    wants_to_send_ = true;
    return gives_up;
  }
  return never;
}

void terminal::store_what_is_due(context& host) {
  const clocks now = host.now();
  if (storing_ != storing::nothing || now.steady < store_retry_)
    return;
  packer item;
  const bool needs_credit = wants_to_send_ && ledger_.wants_credit(now);
  const bool has_finished = !is_wanted() && !session_.is_linked() && ledger_.has_open_credit();
  if (std::exchange(denial_unstored_, false) && record_.denied_revision) {
    storing_ = storing::denial;
    host.store(item.put_all(item_type::denial, *record_.denied_revision, record_.denial_reason).bytes());
  } else if (needs_credit || has_finished || ledger_.is_stale()) {
    storing_ = storing::ledger;
    ledger_.prepare(item.put(item_type::ledger), now, needs_credit);
    host.store(item.bytes());
  }
}

void terminal::on_stored(context& host, const std::optional<error>& failure) {
  if (storing_ == storing::ledger)
    ledger_.on_stored(!failure);
  denial_unstored_ = denial_unstored_ || (storing_ == storing::denial && failure);
  storing_ = storing::nothing;
  store_failure_ = failure;
  store_retry_ = failure ? host.now().steady + 500ms : instant::min();
  attend(host);
}

void terminal::on_link(context& host, const link_event& event) {
  finish_exchange(host, session_.on_link(host, event));
  attend(host);
}

bool terminal::resident() const {
  return (definition_ && leave_by_ == never) || session_.is_linked() || storing_ != storing::nothing ||
         denial_unstored_;
}

std::size_t terminal::memory() const { return sizeof *this + record_.ledger.size(); }

} // namespace troupe
