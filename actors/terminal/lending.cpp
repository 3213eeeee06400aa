// The side of a terminal that callers and its pool see.
#include "actors/terminal/terminal.hpp"

namespace troupe {
namespace {

std::string_view service_in(value message) {
  return message.item(2).is_nil() ? std::string_view{service_definition::anonymous()->name} : message.item(2).text();
}

} // namespace

void terminal::handle(context& host, value message, reply& done) {
  attend(host);
  switch (enum_of<terminal_verb>(message.item(0))) {
  case terminal_verb::acquire:
  case terminal_verb::run: lend(host, message, done); break;
  case terminal_verb::send:
  case terminal_verb::renew:
  case terminal_verb::release: use_lease(host, message, done); break;
  case terminal_verb::describe: return done(inspect(host));
  case terminal_verb::follow: {
    const value after = message.item(1);
    return done(audit_.follow(host.now().steady, after.is_nil() ? std::nullopt : std::optional{after.natural()}));
  }
  case terminal_verb::report: reported_ = {}; break;
  }
  attend(host);
}

bool terminal::is_idle(instant now) const {
  return !conversation_ && is_wanted() && session_.is_ready() && session_.is_clean(now) && !session_.is_paused(now);
}

capacity terminal::capacity_in(const headroom& room, const capacity& reported, instant now) const {
  const std::int64_t lasting = left_for_holders(room);
  if (is_idle(now) && room.now > 0 && lasting > 0)
    return {room.now, std::min(lasting, room.soon), lasting, room.lasting_until};
  // A held terminal's figures change with every command, and matter only once it is free or spent.
  const bool is_in_use = lasting > 0 && reported.lasting > 0 && reported.lasting_until == room.lasting_until;
  return {0, 0, is_in_use ? reported.lasting : lasting, room.lasting_until};
}

void terminal::lend(context& host, value message, reply& done) {
  ++claims_;
  const clocks now = host.now();
  const field request{message.item(1)};
  conversation::terms granted{std::string{service_in(message)}, message.item(3).boolean() ? 0 : sharing_.reserved_quota,
                              session_.link_number()};
  const capacity able = capacity_in(ledger_.limits().room(now, granted.reserved_quota), {}, now.steady);
  if (able.headroom == 0 || definition_->agent_id != request["agent_id"].id() ||
      !definition_->has_tags(request["tags"].ids()) || done.abandoned())
    return done.acknowledge();
  if (enum_of<terminal_verb>(message.item(0)) == terminal_verb::run) {
    order asked = order::read(request);
    if (able.longest_run < asked.most_cost(session_.remote()))
      return done.acknowledge();
    if (!can_send(host, asked, service_in(message), done))
      return;
    return conversation_.emplace(host.key(), std::move(granted), now.steady).add(std::move(asked), done);
  }
  if (able.longest_run < message.item(4).integer())
    return done.acknowledge();
  granted.token = fmt::format("{}:{}:{:016x}{:016x}", host.key(), static_cast<std::uint32_t>(host.era()), host.random(),
                              host.random());
  granted.hold = request["hold"] ? request["hold"].length() : 30s;
  granted.ends = now.steady + sharing_.max_hold;
  done(pack_map("lease", granted.token, "terminal_no", host.key(), "ends_at", now.wall + sharing_.max_hold));
  conversation_.emplace(host.key(), std::move(granted), now.steady);
}

bool terminal::can_send(context& host, const order& asked, std::string_view service, reply& done) const {
  try {
    // The node that took the request may have judged it by a newer definition of the host.
    asked.check_form(session_.remote());
    if (definition_ && remote_->revision == session_.remote().revision)
      return true;
    if (const auto forbidden = asked.forbidden(session_.remote(), host.defs().service(service)))
      refuse(error_code::denied, "a command {}", forbidden->second);
    return true;
  } catch (const refusal& problem) {
    done(problem.reason());
    return false;
  }
}

void terminal::use_lease(context& host, value message, reply& done) {
  const field request{message.item(1)};
  if (!conversation_ || !conversation_->is_held_by(service_in(message), request["lease"].text()))
    refuse(error_code::lease_lost, "the lease is another service's, or has ended: it was released, idle past its hold, "
                                   "held past max_hold, or lost with its link");
  const auto verb = enum_of<terminal_verb>(message.item(0));
  if (verb == terminal_verb::send) {
    if (order asked = order::read(request); can_send(host, asked, service_in(message), done))
      conversation_->add(std::move(asked), done);
    return;
  }
  if (verb == terminal_verb::renew)
    conversation_->renew(host.now().steady);
  else
    conversation_->release();
  done.acknowledge();
}

void terminal::tell_pool(context& host, const headroom& room) {
  if (!definition_)
    return;
  const clocks now = host.now();
  const capacity full = capacity_in(room, reported_.full, now.steady);
  const capacity ordinary =
      sharing_.reserved_quota == 0
          ? full
          : capacity_in(ledger_.limits().room(now, sharing_.reserved_quota), reported_.ordinary, now.steady);
  const bool is_logged_in = session_.state() == terminal_state::logged_in;
  terminal_report report{host.key(), claims_, is_logged_in, is_in_service(), ordinary, full};
  if (report == reported_)
    return;
  reported_ = std::move(report);
  host.send({pool_kind_id, definition_->agent_id}, pack_list(pool_verb::report, raw{reported_.packed()}));
}

std::string terminal::inspect(context& host) {
  const terminal_definition& shown = definition_ ? *definition_ : terminal_definition{};
  const std::string limits = definition_ ? ledger_.limits().describe(host.now()) : pack_list();
  const instant now = host.now().steady;
  const std::string reason = session_.is_paused(now)
                                 ? fmt::format("resting until {}, since the host said that it is over its quota",
                                               host.defs().zone.format(host.now().on_wall(session_.quiet_until())))
                             : conversation_ && (!is_wanted() || !session_.logs_in_as(*definition_, *remote_))
                                 ? "it will log out once its holder is done"
                                 : session_.reason();
  return pack_map("terminal_no", host.key(), "agent_id", shown.agent_id, "host", shown.host, "state",
                  name_of(session_.state()), "reason", reason, "since", session_.since(), "held",
                  conversation_.has_value(), "holder",
                  conversation_ ? std::optional{conversation_->granted().service} : std::nullopt, "tags", shown.tags,
                  "limits", raw{limits});
}

} // namespace troupe
