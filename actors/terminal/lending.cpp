// The side of a terminal that callers and its pool see.

#include "actors/terminal/terminal.hpp"

namespace troupe {
namespace {

std::optional<duration> timeout_of(const field& request) {
  return request["timeout"] ? std::optional{request["timeout"].length()} : std::nullopt;
}

} // namespace

void terminal::handle(context& host, value message, reply& done) {
  attend(host);
  const field request{message.item(1)};
  switch (const auto verb = enum_of<terminal_verb>(message.item(0))) {
  case terminal_verb::acquire:
  case terminal_verb::run: lend(host, verb, request, done); break;
  case terminal_verb::send:
  case terminal_verb::renew:
  case terminal_verb::release: use_lease(host, verb, request, done); break;
  case terminal_verb::describe: return done(inspect(host));
  case terminal_verb::report: reported_ = {}; break;
  }
  attend(host);
}

bool terminal::is_free(const headroom& room) const {
  return !conversation_ && is_wanted() && session_.is_ready() && session_.is_clean() && room.now > 0 &&
         left_for_holders(room) > 0;
}

void terminal::lend(context& host, terminal_verb verb, const field& request, reply& done) {
  ++claims_;
  const clocks now = host.now();
  const headroom room = ledger_.limits().room(now);
  const value commands = request["commands"].content();
  if (!is_free(room) || definition_->agent_id != request["agent_id"].id() || done.abandoned() ||
      std::min(left_for_holders(room), room.soon) < static_cast<std::int64_t>(commands.size()))
    return done.acknowledge();
  if (verb == terminal_verb::run) {
    std::vector<std::string> lines;
    for (const field& command : request["commands"].items())
      lines.push_back(command.text());
    conversation_.emplace(host.key(), "", 0ms, session_.link_number(), now.steady)
        .add(std::move(lines), timeout_of(request), done);
    return;
  }
  const std::string token = fmt::format("{}:{}:{:016x}{:016x}", host.key(), static_cast<std::uint32_t>(host.era()),
                                        host.random(), host.random());
  conversation_.emplace(host.key(), token, request["hold"] ? request["hold"].length() : 30s, session_.link_number(),
                        now.steady);
  done(pack_map("lease", token, "terminal_no", host.key()));
}

void terminal::use_lease(context& host, terminal_verb verb, const field& request, reply& done) {
  if (!conversation_ || !conversation_->is_held_by(request["lease"].text()))
    refuse(error_code::lease_lost, "the lease has ended: it was released, idle past its hold, or lost with its link");
  if (verb == terminal_verb::send)
    return conversation_->add({request["command"].text()}, timeout_of(request), done);
  if (verb == terminal_verb::renew)
    conversation_->renew(host.now().steady);
  else
    conversation_->release();
  done.acknowledge();
}

void terminal::tell_pool(context& host, const headroom& room) {
  if (!definition_)
    return;
  const bool free = is_free(room);
  const std::int64_t lasting = left_for_holders(room);
  // A held terminal's figures change with every command, and matter only once it is free or spent.
  const bool is_in_use = !free && lasting > 0 && !reported_.terminal_no.empty() && reported_.lasting > 0;
  terminal_report report{host.key(),
                         claims_,
                         session_.state() == terminal_state::logged_in,
                         free,
                         free ? room.now : 0,
                         is_in_use && reported_.lasting_until == room.lasting_until ? reported_.lasting : lasting,
                         room.lasting_until,
                         is_in_service(),
                         free ? std::min(lasting, room.soon) : 0};
  if (report == reported_)
    return;
  reported_ = std::move(report);
  host.send({pool_kind_id, definition_->agent_id}, pack_list(pool_verb::report, raw{reported_.packed()}));
}

std::string terminal::inspect(context& host) {
  const terminal_definition& shown = definition_ ? *definition_ : terminal_definition{};
  collector limits;
  for (const quota_limit& limit : shown.limits) {
    const std::string per = limit.per == quota_limit::period::sliding ? format_duration(limit.window)
                            : limit.per == quota_limit::period::day   ? "day"
                                                                      : "month";
    limits.add().put_map("commands", limit.commands, "per", per, "left", ledger_.limits().left(limit, host.now()));
  }
  return pack_map("terminal_no", host.key(), "agent_id", shown.agent_id, "host", shown.host, "state",
                  name_of(session_.state()), "reason", session_.reason(), "since", session_.since(), "held",
                  conversation_.has_value(), "limits", raw{limits.as_list()});
}

} // namespace troupe
