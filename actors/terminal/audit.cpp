#include "actors/terminal/audit.hpp"

#include "schemas/limits.hpp"

#include <re2/re2.h>

namespace troupe {
namespace {

constexpr duration watch_life = 10s;
constexpr std::size_t most_watched_bytes = mib;
constexpr std::size_t longest_audited_command = kib;

/// A password may follow the verb with nothing between them.
std::string masked(std::string_view command) {
  const std::string_view start = trim(command).substr(0, 2);
  return (is_utf8(start) && !start.starts_with('{') ? upper_case(start) : "SI") + " ***";
}

std::string_view outcome_name(exchange_record::outcome ended) {
  using enum exchange_record::outcome;
  return ended == ok ? "ok" : ended == unknown ? "unknown" : "error";
}

} // namespace

std::string without_secrets(std::string_view text, const terminal_definition& terminal) {
  std::string cleaned{text};
  const std::string_view sign_in = terminal.sign_in;
  const std::string_view after_number = sign_in.substr(sign_in.find('/') + 1);
  for (const std::string_view secret :
       {std::string_view{terminal.password}, after_number.substr(0, after_number.find('/'))})
    if (!secret.empty())
      RE2::GlobalReplace(&cleaned, RE2{"(?i)" + RE2::QuoteMeta(secret)}, "***");
  return cleaned;
}

usage_entry usage_of(const host_definition& remote, std::string_view command, bool is_secret) {
  usage_entry made;
  const std::string text = is_secret ? masked(command) : std::string{command};
  if (text.starts_with('(') && text.size() < 16)
    made.verb = text;
  else if (remote.verb)
    made.verb = upper_case(remote.verb->first_in(text).substr(0, limits::id_bytes));
  if (remote.audits_commands)
    made.command = text.size() > longest_audited_command ? "(too long to keep)" : text;
  return made;
}

void audit::note(context& host, const terminal_definition& terminal, const host_definition& remote,
                 std::string_view service, const exchange_record& ended) {
  const clocks now = host.now();
  if (next_id_ == 0)
    next_id_ = host.random();
  if (!callers_.contains(service))
    host.emit(usage_address(upkeep_service), usage_book::pack_caller(*callers_.emplace(service).first));
  usage_entry entry = usage_of(remote, ended.command, ended.is_secret);
  entry.agent_id = terminal.agent_id;
  entry.terminal_no = terminal.terminal_no;
  entry.outcome = outcome_name(ended.ended);
  entry.cost = ended.cost;
  entry.latency = std::chrono::round<std::chrono::microseconds>(now.steady - ended.sent.steady);
  host.emit(usage_address(service), usage_book::pack_entry(entry, next_id_++, ended.sent.wall, host.defs()));

  if (watch_ && now.steady > watch_->until)
    watch_.reset();
  if (!watch_)
    return;
  const std::string reply = ended.is_secret ? "***" : without_secrets(ended.text, terminal);
  ++count_;
  watch_->traffic.push_back(pack_map("time", ended.sent.wall, "service", service, "command",
                                     ended.is_secret ? masked(ended.command) : ended.command, "outcome", entry.outcome,
                                     "reply", is_utf8(reply) ? reply : printable(reply)));
  for (watch_->bytes += watch_->traffic.back().size(); watch_->bytes > most_watched_bytes; watch_->traffic.pop_front())
    watch_->bytes -= watch_->traffic.front().size();
}

std::string audit::follow(instant now, std::optional<std::uint64_t> after) {
  if (!watch_)
    watch_ = std::make_unique<watch>();
  watch_->until = now + watch_life;
  const std::uint64_t oldest = count_ - watch_->traffic.size();
  // A number from the future was given before the terminal restarted.
  const std::uint64_t first = !after ? count_ : *after > count_ ? 0 : *after;
  collector traffic;
  for (std::uint64_t number = std::max(first, oldest); number < count_; ++number)
    traffic.add().put(raw{watch_->traffic[number - oldest]});
  return pack_map("traffic", raw{traffic.as_list()}, "missed", std::max(first, oldest) - first, "next", count_);
}

} // namespace troupe
