#include "schemas/host.hpp"

#include "schemas/encoding.hpp"
#include "schemas/host_defaults.hpp"
#include "schemas/text.hpp"

#include <re2/re2.h>

namespace troupe {
namespace {

constexpr std::int64_t most_cost = 1'000'000;

/// The keys of a host, each as the file gives it or else as the driver does.
struct host_keys {
  field operator[](std::string_view key) const {
    if (given[key])
      return given[key];
    const value fallback = defaults[key].is_nil() ? common_host_defaults()[key] : defaults[key];
    return fallback.is_nil() ? given[key] : field{fallback};
  }

  const field& given;
  value defaults;
};

std::string read_command(const field& given) {
  std::string command = given.text();
  if (command.find_first_of("\r\n") != std::string::npos)
    given.fail("has a line break; a step is one command");
  // A misspelt placeholder would be sent as it is, and could lock the account.
  static const RE2 placeholder{R"(\{(\w+)\})"};
  constexpr std::array<std::string_view, 5> known{"terminal_no", "agent_id", "account", "password", "sign_in"};
  re2::StringPiece rest{command};
  for (std::string name; RE2::FindAndConsume(&rest, placeholder, &name);)
    if (std::find(known.begin(), known.end(), name) == known.end())
      given.fail(unknown("placeholder", name, known));
  return command;
}

std::optional<host_step> read_step(const host_definition& host, const field& given,
                                   std::initializer_list<std::string_view> keys, bool needs_command = true) {
  if (!given || given.is_none())
    return std::nullopt;
  given.allow(keys);
  host_step step{std::nullopt, pattern::read(given["expect"]), pattern::read(given["denied"]),
                 pattern::read(given["retry"])};
  if (needs_command || given["send"])
    step.send = read_command(given["send"]);
  step.cost = given["cost"] ? given["cost"].whole(0, most_cost) : step.send ? host.cost_of(*step.send) : 1;
  step.rounds = given["rounds"] ? given["rounds"].whole(1, 10) : 1;
  return step;
}

void read_steps(host_definition& made, const host_keys& keys) {
  made.greeting = pattern::read(keys["greeting"]);
  made.greeting_wait = keys["greeting_wait"].length(0ms, longest_timeout);
  if (keys["handshake"].is_none())
    keys["handshake"].fail("cannot be turned off");
  made.handshake = read_step(made, keys["handshake"], {"denied", "retry", "cost"}, false);
  for (const field& given : keys["login"].one_or_many())
    if (auto step = read_step(made, given, {"send", "expect", "denied", "retry", "cost"}))
      made.login.push_back(std::move(*step));
  if (!keys["reset"])
    keys["reset"].fail(
        "is required: the command that clears the work area, such as {send: IG, expect: \"^OK\"}, or none");
  made.reset = read_step(made, keys["reset"], {"send", "expect", "rounds", "cost"});
  made.logout = read_step(made, keys["logout"], {"send", "cost"});
  const bool has_own_keepalive = !keys.defaults["keepalive"].is_nil();
  made.keepalive = read_step(made, keys["keepalive"], {"send", "expect", "every", "cost"}, !has_own_keepalive);
  if (made.keepalive)
    made.keepalive_every = keys["keepalive"]["every"].length(10ms);
}

void read_replies(host_definition& made, const host_keys& keys) {
  for (const field& given : keys["errors"].one_or_many())
    if (auto error = pattern::read(given))
      made.errors.push_back(std::move(*error));
  made.interim = pattern::read(keys["interim"]);
  made.signed_out = pattern::read(keys["signed_out"]);
  if (const field given = keys["over_quota"]) {
    given.allow({"match", "pause"});
    made.over_quota = pattern{given["match"]};
    made.over_quota_pause = given["pause"] ? given["pause"].length(1ms, 24h) : 1min;
  }
  if (const field given = keys["paging"]; given && !given.is_none()) {
    given.allow({"more", "next"});
    if (given["more"] || keys.defaults["paging"].is_nil())
      made.more_pages = pattern{given["more"]};
    made.next_page = read_command(given["next"]);
  }
}

void read_lines(host_definition& made, const host_keys& keys) {
  constexpr std::array<std::string_view, 3> names{"crlf", "lf", "cr"};
  constexpr std::array<std::string_view, 3> ends{"\r\n", "\n", "\r"};
  if (const field given = keys["line_end"])
    made.line_end = ends.at(given.choice("line end", names));
  if (const field given = keys["encoding"]) {
    made.encoding = read_encoding(given);
    if (transcode("A\r\n", utf8, made.encoding) != "A\r\n")
      given.fail("must write letters and line ends as ASCII does");
  }
  made.prompt = pattern::read(keys["prompt"]);
  made.last_line = pattern::read(keys["last_line"]);
}

std::string read_form(const field& given, const char* form, std::string_view wanted) {
  std::string text = given ? lower_case(given.text()) : "";
  std::erase_if(text, [](char letter) { return letter == ':' || letter == '-'; });
  if (given && !RE2::FullMatch(text, form))
    given.fail(fmt::format("expected {}", wanted));
  return text;
}

} // namespace

host_definition host_definition::read(const field& given) {
  std::vector<std::string_view> allowed{"driver",   "address",       "tls",        "source",
                                        "timeout",  "gap",           "settle",     "reconnects_per_second",
                                        "greeting", "greeting_wait", "login",      "login_attempts",
                                        "reset",    "logout",        "keepalive",  "errors",
                                        "interim",  "signed_out",    "over_quota", "paging",
                                        "costs",    "guarded",       "verb",       "audit"};
  if (!given["driver"])
    given.allow(allowed);
  const driver_defaults& driver = defaults_for(given["driver"]);
  allowed.insert(allowed.end(), driver.own_keys.begin(), driver.own_keys.end());
  given.allow(allowed);
  const host_keys keys{given, value{driver.packed}};

  host_definition made;
  made.driver = driver.name;
  made.link.address = endpoint::read(given["address"]);
  made.link.tls = tls_settings::read(given["tls"], made.link.address.host);
  made.link.sources = read_sources(given["source"]);
  made.timeout = keys["timeout"].length(1ms, longest_timeout);
  made.gap = keys["gap"].length(0ms, 1min);
  made.settle = keys["settle"].length(0ms, 10s);
  made.reconnects_per_second = keys["reconnects_per_second"].whole(1, 1'000'000);
  made.login_attempts = keys["login_attempts"].whole(1, 100);
  for (const field& each : given["costs"].one_or_many()) {
    each.allow({"match", "cost"});
    made.costs.emplace_back(pattern{each["match"]}, each["cost"].whole(0, most_cost));
  }
  read_steps(made, keys);
  read_replies(made, keys);
  read_lines(made, keys);
  made.guarded = pattern::read(keys["guarded"]);
  made.verb = pattern::read(keys["verb"]);
  constexpr std::array<std::string_view, 2> audits{"verb", "command"};
  made.audits_commands = keys["audit"].choice("kind of audit", audits) == 1;
  made.mac = read_form(keys["mac"], "[0-9a-f]{12}", "a MAC address, such as 02:00:00:00:00:01");
  made.client_version = read_form(keys["client_version"], R"(\d{7})", "seven digits");
  return made;
}

std::int64_t host_definition::cost_of(std::string_view command) const {
  for (const auto& [match, cost] : costs)
    if (match.found_in_command(command))
      return cost;
  return 1;
}

std::int64_t host_definition::highest_cost() const {
  std::int64_t highest = 1;
  for (const auto& each : costs)
    highest = std::max(highest, each.second);
  for (const host_step& step : login)
    highest = std::max(highest, step.cost);
  for (const auto* step : {&handshake, &reset, &logout, &keepalive})
    highest = std::max(highest, *step ? (*step)->cost : 0);
  return highest;
}

} // namespace troupe
