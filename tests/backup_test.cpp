#include "runtime/cli/backup_file.hpp"
#include "tests/scripted_host.hpp"
#include "tests/support/many_events.hpp"
#include "tests/support/stored_bytes.hpp"
#include "tests/support/stream_reading.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/web_sink.hpp"

#include <thread>

namespace troupe::testing {
namespace {

namespace fs = std::filesystem;

const std::string counting = "features: {n: {fn: count}}\n";
const std::string rewarding = counting + "rules: {first: {action: buy, once: ever, emit: rewards}}\n";
constexpr int large_events = 3000;

/// So many that they take several steps of a backup.
void put_large_user(rpc_client client) {
  collector events;
  for (int number = 0; number < large_events; ++number)
    events.add().put_map("id", number, "user", "large", "action", "a", "attrs",
                         raw{pack_map("text", fmt::format("{:x<1000}", number))});
  client.call("event.put", pack_map("events", raw{events.as_list()}));
}

outcome restore(const fs::path& backup, const test_node& into) {
  return run_troupe({"restore", backup, "--config", into.path("cluster.yaml")});
}

void require_success(const outcome& ended) { REQUIRE_MESSAGE(ended.status == 0, ended.output, ended.errors); }

std::string failure_of(const outcome& ended) {
  CHECK(ended.status == 1);
  return ended.output + ended.errors;
}

std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::directory_entry& each : fs::directory_iterator{folder})
    names.push_back(each.path().filename());
  std::ranges::sort(names);
  return names;
}

/// Has the users b0, b1 and so on buy, one after another, until it is destroyed.
class buyers {
public:
  explicit buyers(rpc_client client)
      : thread_{[this, client = std::move(client)](const std::stop_token& stop) mutable {
          while (!stop.stop_requested())
            if (client.ask("event.put", from_yaml(fmt::format("{{events: [{{id: 1, user: b{}, action: buy}}]}}",
                                                              acknowledged.load()))))
              ++acknowledged;
        }} {}

  std::atomic<int> acknowledged = 0;

private:
  std::jthread thread_;
};

TEST_CASE("a backup of three nodes, under writes and the loss of the node that it calls, restores into one") {
  const std::string definitions = rewarding + "cluster: {secret: correct-horse}";
  test_cluster cluster{3, definitions};
  put_views(cluster.connect("a"), 2000, 3);
  put_large_user(cluster.connect("a"));
  REQUIRE(cluster.get("a", "profile.delete", "{user: u7}", "deleted") == "1");
  const scratch_folder shelf;
  std::optional<buyers> load{cluster.connect("b")};
  wait_until("some to buy", [&] { return load->acknowledged > 20; });
  const int before = load->acknowledged;

  process backup{{TROUPE_BINARY, "backup", shelf.path() / "b", "--connect", cluster.client("a").text()}};
  wait_until("the backup to begin", [&] { return !fs::is_empty(shelf.path()); });
  cluster.stop("a", SIGKILL);
  REQUIRE_MESSAGE(backup.wait() == 0, backup.errors());
  const int after = load->acknowledged + 2;
  load.reset();
  CHECK(names_in(shelf.path()) == std::vector<std::string>{"b"});
  CHECK(fs::status(shelf.path() / "b").permissions() == (fs::perms::owner_read | fs::perms::owner_write));

  test_node node{definitions, false};
  require_success(restore(shelf.path() / "b", node));
  require_success(run_troupe({"verify", node.path("data"), "--config", node.path("cluster.yaml")}));
  node.start();
  CHECK(node.get("event.search", "{target: s2}", "count") == "1999");
  CHECK(node.get("profile.query", "{users: [large], fn: count}", "values.large") == std::to_string(large_events));
  put_views(node.connect(), 10, 3);
  CHECK(node.get("profile.get", "{user: u6}", "features.n") == "3");
  CHECK(node.get("profile.get", "{user: u7}", "known") == "false");

  // Whatever was in flight, each who bought has one reward, and buying again brings no other.
  std::set<std::string> unpaid;
  for (int number = 0; number < after; ++number)
    if (node.get("profile.get", fmt::format("{{user: b{}}}", number), "known") == "true")
      unpaid.insert(fmt::format("b{}", number));
    else
      CHECK(number >= before);
  node.ask("cluster.resume");
  node.ask("event.put", "{events: [{id: 2, user: b0, action: buy}]}");
  std::set<std::string> paid;
  wait_until("every reward", [&] {
    for (const std::string& user : drain(node.address(), "rewards", 0, "user"))
      CHECK(paid.insert(user).second);
    return std::ranges::includes(paid, unpaid);
  });
}

TEST_CASE("a large actor whose owner is lost between two steps of a backup is taken again, whole") {
  test_cluster cluster{3};
  put_large_user(cluster.connect("a"));
  const std::string owner = cluster.get("a", "cluster.locate", "{user: large}", "owner");
  rpc_client client = cluster.connect(owner == "a" ? "b" : "a");
  test_node node{counting, false};
  backup_writer out{node.path("b"), client.call("cluster.backup")};
  std::string cursor = pack(std::nullopt);
  const auto take_step = [&] {
    const answer step = client.ask("cluster.backup", pack_map("shard", shard_of("large"), "cursor", raw{cursor}));
    if (step) {
      out.add(shard_of("large"), value{*step}["actors"].text());
      cursor = value{*step}["cursor"].packed();
    }
    return value{cursor}.is_nil();
  };
  REQUIRE_FALSE(take_step());
  // It goes in the first page, which has been taken already.
  client.call("event.put", from_yaml("{events: [{id: early, user: large, action: a, time: 1700000000000}]}"));
  cluster.stop(owner, SIGKILL);
  wait_until("the last step", take_step);
  out.finish();
  require_success(restore(node.path("b"), node));
  node.start();
  CHECK(node.get("profile.query", "{users: [large], fn: count}", "values.large") == std::to_string(large_events + 1));
}

TEST_CASE("a backup of one node restores into three, and never mixes with a cluster that they founded") {
  test_node node{counting};
  put_views(node.connect(), 500, 2);
  require_success(node.run({"backup", node.path("b")}));
  test_cluster cluster{3, counting};
  const auto restore_b = [&] {
    return run_troupe({"restore", node.path("b"), "--config", cluster.file(), "--name", "b"});
  };
  CHECK_CONTAINS(failure_of(restore_b()), "in use by another process");
  cluster.stop("b", SIGKILL);
  CHECK_CONTAINS(failure_of(restore_b()), "is not empty");
  fs::remove_all(cluster.data("b"));
  require_success(restore_b());
  cluster.start("b");
  wait_until("a warning", [&] { return contains(cluster["b"].errors(), "two different clusters"); });

  for (const std::string name : {"a", "c"})
    cluster.stop(name, SIGKILL);
  for (const std::string name : {"a", "c"}) {
    fs::remove_all(cluster.data(name));
    cluster.start(name);
  }
  cluster.wait_ready();
  put_views(cluster.connect("a"), 500, 3);
  cluster.stop("b", SIGKILL);
  wait_until("the others to serve it all",
             [&] { return cluster.get("c", "event.search", "{action: view}", "count") == "1500"; });
}

TEST_CASE("after a restore nothing outside is touched until cluster.resume, and an export goes on from its place") {
  scripted_host host{host_protocol::line};
  web_sink payer;
  const scratch_folder lake;
  const std::string definitions =
      host.definitions(1) + rewarding +
      fmt::format("streams: {{rewards: {{send: {{webhook: '{}'}}}}}}\nexports: {{lake: {{folder: '{}', every: 1s}}}}",
                  payer.url(), lake.path().string());
  const auto exported = [&] {
    process lister{{"sh", "-c", R"(gzip -dc "$0"/dt=*/*/* | grep -o 'event-[a-z]*' | sort | xargs)", lake.path()}};
    lister.wait();
    return lister.output();
  };
  test_node live{definitions};
  payer.answer_with(503);
  live.ask("event.put", "{events: [{id: event-a, user: u, action: buy}]}");
  wait_until("a login, a try to pay and an export",
             [&] { return host.count("SI") == 1 && payer.requests() > 0 && exported() == "event-a\n"; });
  require_success(live.run({"backup", live.path("b")}));
  live.stop(SIGKILL);

  test_node drill{definitions, false};
  require_success(restore(live.path("b"), drill));
  drill.start();
  payer.answer_with(200);
  drill.ask("event.put", "{events: [{id: event-b, user: u, action: view}]}");
  for (const int signal : {SIGKILL, SIGTERM}) {
    CHECK(drill.ask("terminal.login", "{terminal_no: T0}") == "null");
    CHECK(drill.ask("terminal.run", "{agent_id: A, commands: [SHOW], wait: 300ms}") == "busy");
    CHECK(drill.get("terminal.list", "{}", "terminals.0.state") == "logged_out");
    CHECK_CONTAINS(drill.get("terminal.list", "{}", "terminals.0.reason"), "cluster.resume");
    require_success(drill.run({"apply", drill.path("cluster.yaml")}));
    drill.restart(signal);
  }
  CHECK(host.count("SI") == 1);
  CHECK(payer.bodies().empty());
  CHECK(exported() == "event-a\n");

  CHECK(drill.ask("cluster.resume") == R"({"resumed":true})");
  CHECK(drill.ask("cluster.resume") == R"({"resumed":false})");
  wait_until("a login, the payment and the export",
             [&] { return host.count("SI") == 2 && payer.bodies().size() == 1 && exported() == "event-a event-b\n"; });
}

TEST_CASE("a backup that is damaged, or has another secret, restores nothing") {
  test_node node{counting + "cluster: {secret: correct-horse}"};
  put_views(node.connect(), 100, 2);
  require_success(node.run({"backup", node.path("b")}));
  CHECK_CONTAINS(run_troupe({"verify", node.path("b")}).output, "profiles 100");
  test_node target{counting + "cluster: {secret: battery-staple}", false};
  CHECK_CONTAINS(failure_of(restore(node.path("b"), target)), "cluster.old_secret");
  CHECK_CONTAINS(failure_of(run_troupe({"verify", node.path("b"), "--config", target.path("cluster.yaml")})), "secret");

  target.write_config(counting + "cluster: {secret: battery-staple, old_secret: correct-horse}");
  const std::string whole = read_file(node.path("b"));
  std::string flipped = whole;
  flipped[whole.size() - 100] ^= 1;
  constexpr std::size_t end_block = 22;
  for (const auto& [bytes, problem] : {std::pair{whole.substr(0, whole.size() - end_block), "cut short"},
                                       {whole.substr(0, 100), "cut short"},
                                       {flipped, "checksum"},
                                       {whole + "more", "after its end"},
                                       {"", "not a backup"}}) {
    write_file(node.path("bad"), bytes);
    CHECK_CONTAINS(failure_of(run_troupe({"verify", node.path("bad")})), problem);
    CHECK_CONTAINS(failure_of(restore(node.path("bad"), target)), problem);
    CHECK((!fs::exists(target.path("data")) || fs::is_empty(target.path("data"))));
  }

  // As a restore leaves it that is killed while it moves its files into place.
  fs::create_directories(target.path("data/unfinished-restore"));
  write_file(target.path("data/snapshots.mdb"), "half");
  CHECK_CONTAINS(refusal_from([&] { target.start(); }), "did not finish");
  require_success(restore(node.path("b"), target));
  target.write_config(counting + "cluster: {secret: battery-staple}");
  target.start();
  CHECK(target.get("profile.get", "{user: u99}", "features.n") == "2");
}

TEST_CASE("a backup needs a service that may see everything, and replaces no other file") {
  test_node node{"services:\n"
                 "  - {name: keeper, token: keeper-0123456789, allow: [cluster.backup]}\n"
                 "  - {name: viewer, token: viewer-0123456789, allow: ['cluster.*']}\n"
                 "  - {name: masked, token: masked-0123456789, allow: ['*'], mask: [phone]}"};
  const auto back_up = [&](std::string_view file, const std::string& service) {
    return node.run({"backup", node.path(file), "--token", service + "-0123456789"});
  };
  CHECK_CONTAINS(back_up("b", "viewer").errors, "`allow`");
  CHECK_CONTAINS(back_up("b", "masked").errors, "has a mask");
  CHECK_CONTAINS(back_up("cluster.yaml", "keeper").errors, "is not a backup");
  CHECK_CONTAINS(failure_of(back_up("nowhere/b", "keeper")), "cannot write");
  CHECK(names_in(node.path("")) == std::vector<std::string>{"cluster.yaml", "data"});
  require_success(back_up("b", "keeper"));
  require_success(back_up("b", "keeper"));
}

TEST_CASE("verify names what is damaged in a data folder, changes nothing, and outlives any damage") {
  test_node node{counting};
  put_views(node.connect(), 1, 600);
  node.ask("event.put", "{events: [{user: v, action: precious}]}");
  const auto verify = [&] { return run_troupe({"verify", node.path("data")}); };
  CHECK_CONTAINS(failure_of(verify()), "in use by another process");
  CHECK(run_troupe({"verify", node.path("nothing")}).status == 2);
  node.restart(SIGTERM);
  for (int count = 0; count < 3; ++count)
    node.ask("event.put", "{events: [{user: w, action: a}]}");
  node.stop(SIGKILL);
  const auto contents = [&] {
    std::map<std::string, std::string> all;
    for (const std::string& name : names_in(node.path("data")))
      all[name] = read_file(node.path("data") / name);
    return all;
  };
  const auto sound = contents();
  require_success(verify());
  CHECK((contents() == sound));

  const auto verify_after = [&](const std::string& name, const std::function<void(const fs::path&)>& harm) {
    harm(node.path("data") / name);
    outcome ended = verify();
    write_file(node.path("data") / name, sound.at(name));
    return ended;
  };
  const auto erase_second_last = [](std::string_view prefix) {
    return [prefix](const fs::path& file) {
      database store{file};
      std::vector<std::string> keys;
      store.scan(prefix, {}, [&](std::string_view key, auto) { return !keys.emplace_back(key).empty(); });
      store.write([&](database::changes& out) { out.erase(keys.at(keys.size() - 2)); });
    };
  };
  CHECK_CONTAINS(failure_of(verify_after("journal.mdb", erase_second_last("r"))), "the journal lacks record");
  const std::string event_pages = "p" + sortable(index_of(shard_of("u0")), 2) + "\1" + sortable(2, 2) + "u0e";
  CHECK_CONTAINS(failure_of(verify_after("snapshots.mdb", erase_second_last(event_pages))),
                 R"(profile "u0": a part of its snapshot is missing)");
  CHECK_CONTAINS(
      failure_of(verify_after("snapshots.mdb", [](const fs::path& file) { replace_in(file, "precious", "prec1ous"); })),
      R"(profile "v": a stored record is damaged)");
  CHECK_CONTAINS(failure_of(verify_after("catalog.mdb", [](const fs::path& file) { fs::resize_file(file, 9000); })),
                 "cut short");
  // The heads of LMDB's own pages have no checksum. Those of pages that it has freed do not matter.
  int noticed = 0;
  for (std::size_t page = 0; page < sound.at("snapshots.mdb").size(); page += 4096) {
    const int status = verify_after("snapshots.mdb", [&](const fs::path& file) {
                         write_file(file, read_file(file).replace(page + 10, 40, 40, '\x7f'));
                       }).status;
    CHECK(status <= 1);
    noticed += status;
  }
  CHECK(noticed > 2);
}

} // namespace
} // namespace troupe::testing
