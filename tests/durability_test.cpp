#include "tests/scripted_host.hpp"
#include "tests/support/stored_bytes.hpp"

#include <sys/resource.h>

#include <numeric>
#include <thread>

namespace troupe::testing {
namespace {

/// So small that actors sleep and the journal is trimmed all the time.
constexpr std::string_view cramped = "cluster: {memory: 1MiB}\nfeatures: {n: {fn: count}}";
constexpr int users = 2000;

/// One event for each user, and many for one more.
std::string round_of_events(int round, std::size_t padding = 100) {
  collector events;
  std::minstd_rand noise{static_cast<unsigned>(round) + 1};
  for (int user = 0; user < users; ++user) {
    // So that it takes room when it is compressed too.
    std::string text(padding, ' ');
    for (char& letter : text)
      letter = static_cast<char>(noise() % 128);
    const std::string attrs = pack_map("text", text + "\x01\n");
    events.add().put_map("id", round, "user", user, "action", "a", "attrs", raw{attrs});
    if (user % 10 == 0)
      events.add().put_map("id", fmt::format("{}-{}", round, user), "user", "keen", "action", "a");
  }
  return pack_map("events", raw{events.as_list()});
}

void check_rounds(test_node& node, int rounds) {
  std::vector<int> all(users);
  std::iota(all.begin(), all.end(), 0);
  const std::string counts = node.connect().call("profile.query", pack_map("users", all, "fn", "count"));
  for (const auto [user, count] : value{counts}["values"].members())
    REQUIRE_MESSAGE(count.integer() == rounds, user.text());
  CHECK(node.get("profile.get", "{user: keen}", "features.n") == std::to_string(rounds * users / 10));
}

std::int64_t status_of(test_node& node, std::string_view figure) {
  return std::stoll(node.get("cluster.status", "{}", fmt::format("nodes.0.{}", figure)));
}

void limit_file_size(test_node& node, rlim_t bytes) {
  const rlimit limit{bytes, RLIM_INFINITY};
  REQUIRE(prlimit(node.running().id(), RLIMIT_FSIZE, &limit, nullptr) == 0);
}

TEST_CASE("kills under load lose no acknowledged event, and count none twice") {
  test_node node{cramped};
  dice random{7};
  int acknowledged = 0;
  for (int kill = 0; kill < 8; ++kill) {
    rpc_client client = node.connect();
    for (std::int64_t left = random.between(1, 12); left > 0; --left)
      client.call("event.put", round_of_events(acknowledged++));
    client.send("event.put", round_of_events(acknowledged));
    std::this_thread::sleep_for(1ms * random.between(0, 15));
    node.restart(SIGKILL);
    const std::string resent = node.connect().call("event.put", round_of_events(acknowledged++));
    // A batch is all there or not at all.
    CHECK(value{resent}["accepted"].integer() * value{resent}["duplicates"].integer() == 0);
    check_rounds(node, acknowledged);
  }
  CHECK(value{node.connect().call("event.put", round_of_events(0)).c_str()}["accepted"].integer() == 0);
}

TEST_CASE("the journal is trimmed, and actors keep to the memory budget") {
  test_node node{cramped};
  rpc_client client = node.connect();
  for (int round = 0; round < 40; ++round) {
    client.call("event.put", round_of_events(round, 500));
    REQUIRE(status_of(node, "journal_tail") < 8 * std::int64_t{mib});
  }
  CHECK(std::filesystem::file_size(node.path("data/journal.mdb")) < 20 * mib);
  check_rounds(node, 40);
  wait_until("actors to sleep", [&] { return status_of(node, "memory") <= std::int64_t{mib}; });
  CHECK(node.get("actor.list", "{kind: profile, asleep: true, limit: 0}", "total") == std::to_string(users + 1));
}

TEST_CASE("the journal's file shrinks once the snapshots hold all, and takes writes as before") {
  test_node node{"features: {n: {fn: count}}"};
  const auto journal_bytes = [&] { return std::filesystem::file_size(node.path("data/journal.mdb")); };
  int rounds = 0;
  for (rpc_client client = node.connect(); journal_bytes() < 10 * mib;)
    client.call("event.put", round_of_events(rounds++, 2000));
  wait_until("the journal to shrink", [&] { return journal_bytes() < mib; });
  node.connect().call("event.put", round_of_events(rounds++));
  node.restart(SIGKILL);
  check_rounds(node, rounds);
  CHECK((std::filesystem::status(node.path("data/journal.mdb")).permissions() & std::filesystem::perms::others_all) ==
        std::filesystem::perms::none);
}

TEST_CASE("text with control characters is the same after snapshots and restarts") {
  test_node node{"features: {last: {fn: last, of: note}, by_target: {fn: count, by: target}}"};
  const std::string odd{"a\0\1\n\r\x1b\x7f", 7};
  node.connect().call("event.put",
                      pack_map("events", raw{pack_list(raw{pack_map("id", odd, "user", odd, "action", odd, "target",
                                                                    odd, "attrs", raw{pack_map("note", odd)})})}));
  for (const int signal : {SIGKILL, SIGTERM}) {
    node.restart(signal);
    CHECK(value{node.connect().call("profile.get", pack_map("user", odd)).c_str()}["features"].packed() ==
          pack_map("by_target", raw{pack_map(odd, 1)}, "last", odd));
    CHECK(
        value{node.connect().call("event.search", pack_map("target", odd)).c_str()}["events"].item(0)["user"].text() ==
        odd);
  }
}

TEST_CASE("an idle actor sleeps, a killed one restarts, and neither forgets") {
  test_node node{"cluster: {sleep_after: 100ms}\nfeatures: {n: {fn: count}}"};
  node.ask("event.put", "{events: [{user: u, action: a}]}");
  wait_until("it to sleep", [&] { return status_of(node, "actors") == 0; });
  CHECK(node.get("actor.inspect", "{kind: profile, key: u}", "status") == "asleep");
  const std::string ids = node.connect().call("actor.kill", pack_map("kind", "profile", "key", "u"));
  CHECK(value{ids}["killed"].natural() != value{ids}["restarted"].natural());
  CHECK(node.get("profile.get", "{user: u}", "features.n") == "1");
  CHECK(node.ask("actor.inspect", "{kind: profile, key: nobody}") == "not_found");
}

TEST_CASE("SIGTERM saves everything and exits with 0") {
  test_node node{"features: {n: {fn: count}}"};
  node.connect().call("event.put", round_of_events(0));
  CHECK(node.stop(SIGTERM) == 0);
  node.start();
  CHECK(status_of(node, "journal_tail") == 0);
  check_rounds(node, 1);
}

TEST_CASE("a full disk refuses writes clearly, loses nothing, and clears with no restart") {
  test_node node{cramped};
  rpc_client client = node.connect();
  // The first limit stops the journal. Under the second, snapshots stop first and the tail fills.
  int rounds = 0;
  for (const rlim_t limit : {mib, 16 * mib}) {
    limit_file_size(node, limit);
    answer outcome = client.ask("event.put", round_of_events(rounds));
    for (; outcome; outcome = client.ask("event.put", round_of_events(rounds)))
      ++rounds;
    CHECK(shown(outcome) == "unavailable");
    CHECK_CONTAINS(outcome.error().message, "the disk is full");
    CHECK_CONTAINS(node.get("cluster.status", "{}", "nodes.0.trouble"), "the disk is full");
    check_rounds(node, rounds);
    limit_file_size(node, RLIM_INFINITY);
    wait_until("writes to resume", [&] { return static_cast<bool>(client.ask("event.put", round_of_events(rounds))); });
    ++rounds;
  }
  node.restart(SIGKILL);
  check_rounds(node, rounds);
}

TEST_CASE("a data folder that is in use, newer or incomplete is refused") {
  test_node node;
  const auto start_another = [&] {
    const outcome refused = run_troupe({"node", "--config", node.path("cluster.yaml")});
    CHECK(refused.status == 1);
    return refused.errors;
  };
  CHECK_CONTAINS(start_another(), "in use by another process");
  node.stop(SIGTERM);
  std::filesystem::remove(node.path("data/snapshots.mdb"));
  CHECK_CONTAINS(start_another(), "snapshots.mdb is missing");
  write_file(node.path("data/FORMAT"), "troupe 99\n");
  CHECK_CONTAINS(start_another(), "has format 99, and this release reads format 6");
}

TEST_CASE("a data folder that others could read is made private") {
  using std::filesystem::perms;
  test_node node;
  node.stop(SIGTERM);
  REQUIRE(process{{"chmod", "-R", "a+rX", node.path("data")}}.wait() == 0);
  node.start();
  CHECK(std::filesystem::status(node.path("data")).permissions() == perms::owner_all);
  for (const auto& each : std::filesystem::directory_iterator{node.path("data")})
    CHECK_MESSAGE(each.status().permissions() == (perms::owner_read | perms::owner_write), each.path().string());
}

TEST_CASE("no password is stored in the clear, and a change of the secret needs the old one") {
  const scripted_host host{host_protocol::line};
  const auto with = [&](std::string_view secrets) {
    return fmt::format("cluster: {{{}}}\n{}", secrets, host.host_entry());
  };
  test_node node{with("")};
  node.ask("terminal.add", "{terminal_no: T0, agent_id: A, host: h, password: sesame}");
  const auto use_and_kill = [&] {
    CHECK(node.get("terminal.run", "{agent_id: A, commands: [SHOW], wait: 1m}", "replies.0") == "OK");
    node.stop(SIGKILL);
    CHECK_FALSE(is_anywhere_in(node.path("data"), "sesame"));
  };
  use_and_kill();
  for (const std::string_view secrets : {"secret: one", "secret: two, old_secret: one", "secret: two"}) {
    // As a crash leaves it, in the middle of an earlier try.
    write_file(node.path("data/catalog.mdb.new"), "half");
    node.write_config(with(secrets));
    node.start();
    use_and_kill();
    node.write_config(with(secrets == "secret: one" ? "" : "secret: one"));
    CHECK_CONTAINS(refusal_from([&] { node.start(); }), "cluster.old_secret");
  }
}

TEST_CASE("a damaged journal stops the node from starting") {
  test_node node;
  node.ask("event.put", "{events: [{user: u, action: precious}]}");
  node.stop(SIGKILL);
  replace_in(node.path("data/journal.mdb"), "precious", "prec1ous");
  CHECK_CONTAINS(refusal_from([&] { node.start(); }), "checksum");
}

TEST_CASE("a damaged snapshot fails its own actor only, and later events are kept for it") {
  test_node node{"features: {n: {fn: count}}"};
  node.ask("event.put", "{events: [{user: u, action: precious}, {user: v, action: a}]}");
  node.stop(SIGTERM);
  replace_in(node.path("data/snapshots.mdb"), "precious", "prec1ous");
  node.start();
  CHECK_CONTAINS(node.refusal_of("profile.get", "{user: u}"), "checksum");
  CHECK(node.ask("event.put", "{events: [{user: u, action: later}]}") == "outcome_unknown");
  CHECK(node.get("profile.get", "{user: v}", "features.n") == "1");
  node.stop(SIGTERM);
  replace_in(node.path("data/snapshots.mdb"), "prec1ous", "precious");
  node.start();
  CHECK(status_of(node, "journal_tail") == 0);
  CHECK(node.get("profile.get", "{user: u}", "features.n") == "2");
}

} // namespace
} // namespace troupe::testing
