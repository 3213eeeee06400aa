// The counter, and all that a kind gets from the rest of troupe without being named there.

#include "actors/counter/counter.hpp"
#include "actors/inert_context.hpp"
#include "runtime/cli/shell.hpp"
#include "tests/check.hpp"
#include "tests/support/test_cluster.hpp"
#include "tests/support/web_node.hpp"

namespace troupe::testing {
namespace {

/// One counter, with no node.
class lone_counter final : private inert_context {
public:
  verdict add(duration after, const std::string& id) { return logic_->apply(*this, pack(moment{after}, id, 1)); }
  std::string state() { return to_json(value{logic_->inspect(*this).c_str()}); }
  void reload() {
    snapshot saved;
    logic_->save(*this, saved);
    logic_ = counter_kind().make();
    logic_->restore(saved.state.bytes());
  }

private:
  const std::string& key() const override { return key_; }
  stamp place() const override { return {}; }
  clocks now() const override { return {}; }
  const definitions& defs() const override { return defs_; }
  std::string load(std::string_view /*part*/) override { return {}; }

  std::string key_ = "c";
  definitions defs_;
  std::unique_ptr<entity> logic_ = counter_kind().make();
};

TEST_CASE("a full counter refuses new ids, and forgets none before its time") {
  lone_counter subject;
  for (int id = 0; id < 10'000; ++id)
    subject.add(1ms * id, std::to_string(id));
  subject.reload();
  CHECK(subject.add(5min, "new") == verdict::no_room);
  CHECK(subject.add(5min, "0") == verdict::repeated);
  CHECK(subject.state() == R"({"value":10000,"ids":10000})");
  CHECK(subject.add(5min + 1s, "new") == verdict::applied);
  CHECK(subject.state() == R"({"value":10001,"ids":9001})");
}

TEST_CASE("a counter counts an id once, after a kill and after a clean stop too") {
  test_node node;
  CHECK(node.get("counter.get", "{name: c}", "value") == "0");
  CHECK(node.ask("counter.add", "{name: c, id: a}") == "null");
  for (const int signal : {SIGKILL, SIGTERM}) {
    CHECK(node.ask("counter.add", "{name: c, id: b, by: -5}") == "null");
    node.restart(signal);
    CHECK(node.ask("counter.add", "{name: c, id: a}") == "null");
    CHECK_CONTAINS(node.refusal_of("counter.add", "{name: c, id: b, by: 6}"), "conflict");
    CHECK(node.get("counter.get", "{name: c}", "value") == "-4");
  }
  for (const auto* fields : {"{name: c}", "{name: c, id: x, by: 1.5}", "{name: c, id: x, by: 1000001}"})
    CHECK(node.ask("counter.add", fields) == "bad_request");
}

TEST_CASE("a counter is exact when its owner is killed amid additions") {
  constexpr int additions = 2000;
  test_cluster cluster{3};
  const std::string name = cluster.user_of("a");
  rpc_client client = cluster.connect("b");
  const auto add_all = [&](const std::function<void()>& midway) {
    for (int id = 0; id < additions; ++id) {
      client.send("counter.add", pack_map("name", name, "id", id, "by", 3));
      if (id == additions / 2)
        midway();
    }
    int done = 0;
    for (int answered = 0; answered < additions; ++answered)
      done += client.receive().outcome ? 1 : 0;
    return done;
  };
  const auto total = [&] { return cluster.get("c", "counter.get", fmt::format("{{name: {}}}", name), "value"); };
  const int acknowledged = add_all([&] { cluster.stop("a", SIGKILL); });
  cluster.wait_ready();
  CHECK(std::stoi(total()) >= 3 * acknowledged);
  CHECK(std::stoi(total()) <= 3 * additions);
  CHECK(add_all([] {}) == additions);
  CHECK(total() == std::to_string(3 * additions));
}

TEST_CASE("a counter's commands are granted, audited and measured as any other") {
  web_node node{admin_service + service("reader", "allow: [counter.get]") + service("both", "allow: ['counter.*']")};
  CHECK(node.ask("counter.get", "{name: c}") == "denied");
  CHECK(node.as("both").ask("counter.add", "{name: c, id: a}") == "null");
  CHECK(node.as("reader").ask("counter.add", "{name: c, id: b}") == "denied");
  CHECK(node.get("counter.get", "{name: c}", "value") == "1");
  CHECK_CONTAINS(node.as("admin").get("cluster.metrics", "{}", ""), R"({command="counter.add",outcome="denied"} 1)");
  wait_until("its record", [&] {
    return node.get("audit.search", "{command: counter.add, outcome: ok}", "records.0.subjects") == R"(["c"])";
  });
}

TEST_CASE("a counter is known to help, the shell, backup and verify") {
  test_node node;
  CHECK(node.get("help", "{command: counter.add}", "commands.0.permission") == "write");
  CHECK(node.run({"shell", "-c", "counter.add c a by=7"}).status == 0);
  CHECK(node.get("actor.inspect", "{kind: counter, key: c}", "state.value") == "7");
  shell commands{{node.address().text()}};
  CHECK(commands.complete("counter.add c a ", "b") == std::vector<std::string>{"by="});
  CHECK(commands.complete("inspect ", "c") == std::vector<std::string>{"counter"});

  REQUIRE(node.run({"backup", node.path("saved")}).status == 0);
  CHECK_CONTAINS(run_troupe({"verify", node.path("saved")}).output, "counters 1");
  test_node other{"", false};
  REQUIRE(run_troupe({"restore", node.path("saved"), "--config", other.path("cluster.yaml")}).status == 0);
  other.start();
  CHECK(other.ask("counter.add", "{name: c, id: a, by: 7}") == "null");
  CHECK(other.get("counter.get", "{name: c}", "value") == "7");
}

} // namespace
} // namespace troupe::testing
