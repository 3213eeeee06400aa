#include "actors/terminal/terminal.hpp"

namespace troupe {
namespace {

using item_type = terminal_record::item_type;

/// How long a command may wait for a sliding quota before its caller is told `busy`.
duration patience_of(const errand& waiting) {
  return waiting.timeout() ? std::max<duration>(*waiting.timeout(), 5s) : longest_quota_wait;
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
  instant next = never;
  wanted_cost_.reset();
  if (conversation_) {
    next = send_for_holder(host);
    end_stale_conversation(now.steady);
  }
  if (!conversation_) {
    steer_session(host);
    send_chore(host);
  }
  store_what_is_due(host);
  const headroom room = ledger_.limits().room(now);
  tell_pool(host, room);

  for (const instant each :
       {session_.next_time(now.steady), store_retry_, leave_by_, conversation_ ? conversation_->expiry() : never,
        conversation_ ? conversation_->granted().ends : never})
    next = each > now.steady ? std::min(next, each) : next;
  // While an exchange is open nothing can use more headroom, and its end brings us here again.
  host.wake_at(session_.in_exchange() || !resident() ? next : std::min(next, room.grows));
}

void terminal::follow_catalog(context& host) {
  const definitions& defs = host.defs();
  if (started_ && std::exchange(catalog_version_, defs.version) == defs.version)
    return;
  catalog_version_ = defs.version;
  is_paused_ = defs.is_paused;
  const auto found = defs.terminals.find(host.key());
  const auto current = found == defs.terminals.end() ? nullptr : found->second;
  if (current) {
    remote_ = named_in(defs.hosts, "host", current->host);
    sharing_ = defs.pool_of(current->agent_id);
    last_definition_ = current;
  }
  if (!std::exchange(started_, true)) {
    claims_ = host.random();
    if (!record_.ledger.empty())
      ledger_.limits().restore(value{record_.ledger}, defs.zone, host.now(), remote_ ? remote_->timeout : 5s,
                               remote_ ? remote_->highest_cost() : 1);
  }
  if (current && current != definition_) {
    ledger_.limits().configure(current->limits, current->created, defs.zone, host.now());
    ledger_.void_credit();
    reported_ = {};
  }
  definition_ = current;
  if (current && opened_for_ && session_.is_linked() && session_.logs_in_as(*current, *remote_)) {
    session_.follow(current);
    opened_for_->revision = current->revision;
  }
}

void terminal::finish_exchange(context& host, const session::ending& ended) {
  if (session_.take_denial()) {
    record_.denied_revision = session_.revision();
    record_.denial_reason = session_.reason();
    denial_unstored_ = true;
  }
  if (!ended)
    return;
  const clocks now = host.now();
  const bool has_reply = ended->ended != exchange_record::outcome::unknown;
  ledger_.limits().settle(now, has_reply ? 0ms : remote_->timeout);
  audit_.note(host, *last_definition_, session_.remote(),
              ended->is_own ? upkeep_service : conversation_->granted().service, *ended);
  if (ended->is_own)
    return;
  if (has_reply)
    conversation_->take_reply(session_.remote(), *ended, now.steady);
  else
    conversation_->fail_all(ended->text, now.steady);
}

void terminal::end_stale_conversation(instant now) {
  if (!conversation_ || conversation_->in_flight())
    return;
  if (conversation_->granted().link_number != session_.link_number())
    conversation_->fail_all(session_.reason(), now);
  if (now >= leave_by_)
    conversation_->fail_all("the terminal had to leave its node", now);
  if (now >= conversation_->granted().ends)
    conversation_->fail_all("the lease has reached its pool's max_hold", now);
  if (conversation_->expiry() <= now)
    conversation_.reset();
}

bool terminal::is_denied() const { return definition_ && record_.denied_revision == definition_->revision; }

bool terminal::is_in_service() const {
  return definition_ && record_.logged_out_of != definition_->created && !is_denied() && !is_paused_;
}

const char* terminal::why_unwanted() const {
  if (leave_by_ != never)
    return "it is leaving this node";
  if (!definition_)
    return "not in the catalog";
  return record_.logged_out_of == definition_->created ? "terminal.logout"
                                                       : "the cluster was restored, and waits for cluster.resume";
}

void terminal::steer_session(context& host) {
  if (session_.is_linked() && (session_.is_leaving() || !is_wanted() || !session_.logs_in_as(*definition_, *remote_))) {
    // A polite logout is worth a short wait for quota, but not a long one.
    const headroom room = ledger_.limits().room(host.now(), 0, session_.remote().highest_cost());
    session_.close(host, room.lasting >= session_.remote().highest_cost() && !store_failure_ &&
                             std::max(room.slides_open, session_.quiet_until()) < host.now().steady + 2s);
    opened_for_.reset();
  }
  session_.drop_if_spoiled(host);
  if (session_.is_linked())
    return;
  if (!is_wanted()) {
    opened_for_.reset();
    if (is_denied())
      return session_.rest(host, terminal_state::login_failed, record_.denial_reason);
    return session_.rest(host, terminal_state::logged_out, why_unwanted());
  }
  const intent wanted{definition_->revision, remote_->revision, record_.logins_asked};
  if (std::exchange(opened_for_, wanted) != wanted)
    session_.open(host, definition_, remote_);
  session_.dial_if_due(host, ledger_.limits().room(host.now()).now > 0);
}

std::int64_t terminal::left_for_holders(const headroom& room) const {
  const bool saves_for_reset = remote_ && remote_->reset && room.lasting != unlimited;
  return std::max<std::int64_t>(room.lasting - (saves_for_reset ? remote_->reset->cost * remote_->reset->rounds : 0),
                                0);
}

void terminal::send_chore(context& host) {
  const clocks now = host.now();
  const host_step* const due = session_.chore(now.steady);
  if (due == nullptr || ledger_.limits().room(now).now < due->cost)
    return;
  wanted_cost_ = due->cost;
  if (now.steady < session_.quiet_until() || !ledger_.covers(now, due->cost))
    return;
  const std::int64_t cost = due->cost;
  session_.send_chore(host);
  if (session_.in_exchange())
    ledger_.spend(now, cost);
}

instant terminal::send_for_holder(context& host) {
  const clocks now = host.now();
  const errand* const waiting = conversation_->next(now.steady);
  if (waiting == nullptr)
    return never;
  const std::string& command = waiting->next_command(session_.remote());
  const std::int64_t cost = session_.remote().cost_of(command);
  const headroom room = ledger_.limits().room(now, conversation_->granted().reserved_quota, cost);
  const instant gives_up = waiting->waiting_since + patience_of(*waiting) + session_.remote().gap;
  const bool has_room = room.now >= cost && now.steady >= session_.quiet_until();
  const auto give_up = [&](error reason) {
    conversation_->fail_first(std::move(reason), now.steady);
    return never;
  };
  if (left_for_holders(room) < cost)
    return give_up({error_code::quota_exhausted,
                    fmt::format("the terminal's quota is spent until {}", host.defs().zone.format(room.lasting_until)),
                    pack_map("returns_at", room.lasting_until)});
  wanted_cost_ = cost;
  if (has_room && ledger_.covers(now, cost)) {
    ledger_.spend(now, cost);
    conversation_->note_sent();
    session_.send(host, command, cost, waiting->timeout());
    return never;
  }
  if (has_room && store_failure_)
    return give_up({error_code::unavailable, "quota cannot be stored: " + store_failure_->message});
  if (std::max({room.slides_open, session_.quiet_until(), now.steady}) >= gives_up)
    return give_up({error_code::busy, "the terminal's quota has no room for longer than a command may wait"});
  return gives_up;
}

void terminal::store_what_is_due(context& host) {
  const clocks now = host.now();
  if (storing_ != storing::nothing || now.steady < store_retry_)
    return;
  // The first credit is stored while the terminal still waits to connect.
  if (ledger_.is_stale() && session_.state() == terminal_state::connecting)
    wanted_cost_ = 1;
  packer item;
  const bool needs_credit = wanted_cost_ && ledger_.wants_credit(now, *wanted_cost_);
  const bool has_finished = !is_wanted() && !session_.is_linked() && ledger_.has_open_credit();
  if (std::exchange(denial_unstored_, false) && record_.denied_revision) {
    storing_ = storing::denial;
    host.store(item.put_all(item_type::denial, *record_.denied_revision, record_.denial_reason).bytes());
  } else if (needs_credit || has_finished || ledger_.is_stale()) {
    storing_ = storing::ledger;
    ledger_.prepare(item.put(item_type::ledger), now, needs_credit ? wanted_cost_ : std::nullopt);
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
