// A terminal's logic, on a clock and a link that the test controls.

#include "actors/terminal/kind.hpp"
#include "actors/terminal/messages.hpp"
#include "tests/check.hpp"
#include "tests/support/fake_host.hpp"

namespace troupe::testing {
namespace {

using link_state = fake_host::link_state;

std::string terminal_file(std::string_view limits = "[]", std::string_view password = "sesame") {
  return fmt::format(R"(cluster: {{timezone: Asia/Shanghai}}
hosts:
  h:
    driver: line
    address: 'host:1'
    timeout: 2s
    login: {{send: 'SI {{terminal_no}} {{password}}', expect: ^OK, denied: ^BAD, retry: ^LATER}}
    reset: {{send: IG, expect: ^OK}}
    logout: {{send: SO}}
    keepalive: {{send: DA, every: 3m}}
terminals: [{{terminal_no: T, agent_id: A, host: h, password: {}, limits: {}}}])",
                     password, limits);
}

struct lone_terminal {
  explicit lone_terminal(std::string_view limits = "[]") : host{terminal_kind().make, "T", terminal_file(limits)} {
    host.restart();
  }

  void hear(link_event::type what, std::string bytes = {}) { host.guest().on_link(host, {what, std::move(bytes)}); }
  void accept() {
    host.link = link_state::open;
    hear(link_event::type::opened);
  }
  /// Returns the command that was answered.
  std::string reply_with(std::string_view text) {
    host.commit_stores();
    REQUIRE(host.transmitted.size() == 1);
    std::string command = std::exchange(host.transmitted, {}).front();
    hear(link_event::type::data, fmt::format("{}\r\n", text));
    return command;
  }
  void log_in() {
    REQUIRE(host.link == link_state::dialing);
    accept();
    CHECK(reply_with("OK") == "SI T sesame");
    CHECK(reply_with("OK") == "IG");
  }
  auto ask(terminal_verb verb, std::string_view fields) { return host.ask(pack_list(verb, raw{from_yaml(fields)})); }
  std::string acquire() {
    const answer granted = ask(terminal_verb::acquire, "{agent_id: A, hold: 10s}")->value_or(pack(std::nullopt));
    return std::string{value{*granted}["lease"].text()};
  }
  std::string state() { return std::string{value{host.guest().inspect(host).c_str()}["state"].text()}; }
  std::int64_t left(std::size_t limit) {
    return value{host.guest().inspect(host).c_str()}["limits"].item(limit)["left"].integer();
  }
  duration time_to_next_dial() {
    const instant start = host.time.steady;
    while (host.link != link_state::dialing && host.time.steady < start + 10min)
      host.advance(10ms);
    return std::chrono::floor<duration>(host.time.steady - start);
  }

  fake_host host;
};

std::string seen(const std::shared_ptr<std::optional<answer>>& outcome) {
  return shown(outcome->value_or(pack("no answer yet")));
}

TEST_CASE("a terminal passes through its states, and is lent only when logged in and reset") {
  lone_terminal subject;
  CHECK(subject.state() == "connecting");
  subject.hear(link_event::type::closed, "refused");
  CHECK(subject.state() == "connect_failed");
  subject.time_to_next_dial();
  subject.accept();
  CHECK(subject.state() == "connected");
  subject.reply_with("OK");
  CHECK(subject.acquire().empty());
  subject.reply_with("OK");
  CHECK(subject.state() == "logged_in");
  subject.host.advance(3min);
  CHECK(subject.reply_with("whatever") == "DA");
  subject.host.is_stopping = true;
  subject.host.guest().attend(subject.host);
  CHECK(subject.reply_with("BYE") == "SO");
  CHECK(subject.state() == "logged_out");
  subject.host.commit_stores();
  CHECK_FALSE(subject.host.guest().resident());
}

TEST_CASE("attempts to connect back off, up to a few seconds") {
  lone_terminal subject;
  std::vector<duration> pauses;
  for (int attempt = 0; attempt < 12; ++attempt) {
    subject.hear(link_event::type::closed, "refused");
    pauses.push_back(subject.time_to_next_dial());
  }
  CHECK(pauses.front() <= 100ms);
  CHECK(pauses.back() > 3s);
  CHECK(pauses.back() <= 5s);
}

TEST_CASE("a denied password is tried once, across restarts, until the terminal is edited") {
  lone_terminal subject;
  subject.accept();
  subject.reply_with("BAD PASSWORD sesame");
  subject.host.commit_stores();
  subject.host.restart();
  CHECK(subject.time_to_next_dial() == 10min);
  CHECK(subject.state() == "login_failed");
  CHECK_FALSE(contains(subject.host.logged + subject.host.guest().inspect(subject.host), "sesame"));
  subject.host.redefine(terminal_file("[]", "other"));
  subject.accept();
  CHECK(subject.reply_with("OK") == "SI T other");
}

TEST_CASE("three strange login replies in a row are a denial, but those that say to retry are not") {
  lone_terminal subject;
  for (const std::string_view text : {"HUH", "HUH", "LATER", "LATER", "LATER", "HUH", "HUH", "HUH"}) {
    REQUIRE(subject.time_to_next_dial() < 2min);
    subject.accept();
    subject.reply_with(text);
  }
  CHECK(subject.state() == "login_failed");
}

TEST_CASE("a failed reset, a stray line and a silent host each cost the link") {
  lone_terminal subject;
  subject.log_in();
  subject.ask(terminal_verb::run, "{agent_id: A, commands: [OPEN]}");
  subject.reply_with("OK");
  CHECK(subject.reply_with("ERR") == "IG");
  subject.log_in();

  const std::string lease = subject.acquire();
  subject.hear(link_event::type::data, "NOTICE\r\n");
  CHECK(seen(subject.ask(terminal_verb::send, fmt::format("{{lease: '{}', command: X}}", lease))) == "lease_lost");
  subject.time_to_next_dial();
  subject.log_in();

  const auto run = subject.ask(terminal_verb::run, "{agent_id: A, commands: [ONE, TWO, THREE]}");
  subject.reply_with("FIRST");
  subject.host.advance(2s);
  const answer ended = run->value_or(pack(std::nullopt));
  CHECK(shown(ended) == "outcome_unknown");
  CHECK(to_json(value{ended.error().details}["replies"]) == R"(["FIRST"])");
  CHECK(subject.host.transmitted == std::deque<std::string>{"TWO"});
  CHECK(subject.host.link == link_state::dialing);
}

TEST_CASE("a lease ends after its hold of idleness, which waiting and renewing are not") {
  lone_terminal subject{"[{commands: 3, per: 30s}]"};
  subject.log_in();
  const std::string lease = subject.acquire();
  const std::string command = fmt::format("{{lease: '{}', command: X}}", lease);
  subject.ask(terminal_verb::send, command);
  const auto second = subject.ask(terminal_verb::send, command);
  subject.reply_with("ONE");
  subject.host.advance(29s);
  CHECK(subject.host.transmitted.empty());
  subject.host.advance(1100ms);
  subject.reply_with("TWO");
  CHECK(seen(second) == R"({"reply":"TWO"})");
  subject.host.advance(9s);
  CHECK(seen(subject.ask(terminal_verb::renew, command)) == "null");
  subject.host.advance(9s);
  CHECK(subject.acquire().empty());
  subject.host.advance(1s);
  CHECK(subject.reply_with("OK") == "IG");
  CHECK(seen(subject.ask(terminal_verb::renew, command)) == "lease_lost");
}

TEST_CASE("a denial counts if it has no line end, echoes the password, or comes as the node stops") {
  lone_terminal subject;
  subject.accept();
  subject.host.is_stopping = true;
  subject.host.guest().attend(subject.host);
  subject.hear(link_event::type::data, "BAD: SI T SESAME");
  subject.hear(link_event::type::closed, "hung up");
  subject.host.commit_stores();
  subject.host.is_stopping = false;
  subject.host.restart();
  CHECK(subject.state() == "login_failed");
  CHECK_CONTAINS(subject.host.logged, "BAD: SI T ***");
}

TEST_CASE("a removed terminal waits for quota to leave with, and comes back if it is added again") {
  lone_terminal subject{"{commands: 3, per: 1s}"};
  subject.log_in();
  subject.ask(terminal_verb::run, "{agent_id: A, commands: [X]}");
  subject.reply_with("OK");
  subject.host.redefine("");
  subject.host.advance(1001ms);
  CHECK(subject.reply_with("OK") == "IG");
  subject.host.redefine(terminal_file());
  CHECK(subject.reply_with("OK") == "SO");
  subject.log_in();
  CHECK_FALSE(subject.acquire().empty());
}

TEST_CASE("a command in doubt at midnight counts on both days, and returns no quota") {
  lone_terminal subject{"{commands: 100, per: day, used: 90}"};
  subject.host.time.wall += 16h - 3s;
  subject.log_in();
  subject.ask(terminal_verb::run, "{agent_id: A, commands: [X]}");
  subject.host.commit_stores();
  subject.host.advance(2s);
  CHECK(subject.left(0) == 7);
  subject.host.advance(1s);
  CHECK(subject.left(0) == 99);
}

TEST_CASE("an edit or a crash keeps each limit's own count") {
  constexpr std::string_view limits =
      "[{commands: 50, per: 1s}, {commands: 200, per: 30d}, {commands: 2000, per: day}]";
  lone_terminal subject{
      "[{commands: 50, per: 1s}, {commands: 200, per: 30d}, {commands: 100000, per: day, used: 100}]"};
  subject.log_in();
  subject.host.advance(2s);
  subject.host.redefine(terminal_file(limits));
  CHECK(subject.left(0) == 50);
  subject.host.commit_stores();
  subject.host.restart();
  CHECK(subject.left(1) == 198);
  CHECK(subject.left(2) == 1898);
}

TEST_CASE("a run does not start unless a long sliding limit has room for all of it") {
  lone_terminal subject{"{commands: 4, per: 1h}"};
  subject.log_in();
  CHECK(seen(subject.ask(terminal_verb::run, "{agent_id: A, commands: [X, Y, Z]}")) == "null");
  CHECK(subject.host.transmitted.empty());
}

/// Runs a terminal flat out against a host that answers at random, with crashes and edits.
class quota_trial {
public:
  quota_trial(std::uint64_t seed, std::string limits) : random_{seed}, limits_{std::move(limits)}, subject_{limits_} {}

  /// When the host counted each command.
  std::vector<moment> run(duration length, int crash_one_in) {
    fake_host& host = subject_.host;
    host.time.wall += 16h - length / 2; // Midnight in Shanghai falls half-way.
    for (const moment end = host.time.wall + length; host.time.wall < end;) {
      if (host.link == link_state::dialing)
        subject_.accept();
      subject_.ask(terminal_verb::run, "{agent_id: A, commands: [X, Y]}");
      if (!random_.one_in(4))
        host.commit_stores();
      host.advance(1ms * random_.between(0, 40));
      const bool was_sent = !std::exchange(host.transmitted, {}).empty();
      if (was_sent)
        counted_.push_back(host.time.wall);
      if (crash_one_in > 0 && random_.one_in(crash_one_in))
        disturb(was_sent);
      else if (was_sent)
        subject_.hear(link_event::type::data, "OK\r\n");
    }
    std::sort(counted_.begin(), counted_.end());
    return counted_;
  }

  int crashes = 0;

private:
  void disturb(bool was_sent) {
    fake_host& host = subject_.host;
    if (random_.one_in(3)) {
      host.redefine("");
      host.redefine(terminal_file(limits_));
      return was_sent ? subject_.hear(link_event::type::data, "OK\r\n") : void();
    }
    if (was_sent)
      counted_.back() += 1ms * random_.between(0, 2000);
    if (random_.one_in(2))
      host.take_snapshot();
    if (!host.storing.empty() && random_.one_in(2))
      host.commit(host.storing.front());
    host.restart();
    ++crashes;
  }

  dice random_;
  std::string limits_;
  lone_terminal subject_;
  std::vector<moment> counted_;
};

TEST_CASE("the host never sees a sliding quota exceeded, whatever crashes and edits there are") {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    CAPTURE(seed);
    const auto [commands, per] =
        dice{seed}.pick<std::pair<std::size_t, duration>>({{5, 1s}, {1, 200ms}, {9, 3s}, {300, 20s}});
    quota_trial trial{seed, fmt::format("{{commands: {}, per: {}}}", commands, per.count())};
    const std::vector<moment> counted = trial.run(1min, seed % 4 == 0 ? 0 : 150);
    REQUIRE(counted.size() > commands);
    for (std::size_t index = commands; index < counted.size(); ++index)
      REQUIRE(counted[index] - counted[index - commands] >= per);
  }
}

TEST_CASE("a daily quota holds on both sides of midnight, and a crash wastes at most 2% of it") {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    CAPTURE(seed);
    quota_trial trial{seed, "{commands: 1000, per: day}"};
    const std::vector<moment> counted = trial.run(3min, seed == 0 ? 0 : 600);
    const moment midnight = calendar{}.parse("2026-06-15T16:00Z");
    const auto before = std::lower_bound(counted.begin(), counted.end(), midnight) - counted.begin();
    for (const auto in_day : {before, std::ssize(counted) - before}) {
      CHECK(in_day <= 1000);
      CHECK(in_day >= 997 - 20 * trial.crashes);
    }
  }
}

} // namespace
} // namespace troupe::testing
