// A libFuzzer target. The input is what a client sends to a real node, which has no host and no sender.

#include "runtime/cli/child_process.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/cluster/node.hpp"
#include "schemas/yaml.hpp"

namespace troupe {
namespace {

constexpr std::string_view fuzzed_file = R"(nodes: [{name: a, client: '127.0.0.1:0'}]
services:
  - {name: s, token: 0123456789abcdef, mask: [m], allow: [token.issue, alert.list, cluster.locate, event.*, profile.*, batch.put, stream.*, table.*, pipeline.put, terminal.*]}
features: {n: {fn: count, days: 7}, t: {fn: top, of: target}}
tables: {t: {key: k}}
pipelines: {p: {transform: {lookup: t, by: user}, send: [profiles, {stream: s}]}})";

constexpr std::string_view seed_requests = R"(
- [event.put, {pipeline: p, events: [{id: 1, user: u, action: a, target: t, time: '2026-01-01 09:00', attrs: {m: 1.5, l: [x, 2]}}]}]
- [pipeline.put, {records: [{data: '{"user": "u", "action": "a"}', key: k}]}]
- [profile.get, {user: u, at: 1767225600, features: [n]}]
- [profile.query, {users: [u], fn: quantile, of: x, q: 0.5, window: 7d, by: target, where: {x: {gte: 1}}}]
- [profile.events, {user: u, action: [a], from: '2026-01-01', limit: 5, cursor: x}]
- [profile.intent, {user: u, of: target, weights: {a: 2}}]
- [profile.segment, {when: {n: {gt: 0}}, features: '*', sample: 0.5}]
- [event.search, {target: t, by: [day, user]}]
- [event.funnel, {steps: [a, {action: b}], within: 1h, same: target}]
- [event.volume, {hours: 1}]
- [batch.put, {feature: n, rows: [{user: u, day: '2026-01-01', value: 3}]}]
- [table.put, {table: t, rows: [{k: u, x: 1}], remove: [v]}]
- [stream.read, {stream: s, group: g, from: beginning, ack_within: 1s}]
- [stream.ack, {receipt: lKFzoWcBkgAB}]
- [token.issue, {user: u, actions: [a], ttl: 1m}]
- [auth, {token: lKF1AaCQ.00}]
- [terminal.run, {agent_id: A, commands: [X, {send: Y, expect: ^OK}], wait: 0}]
- [terminal.send, {lease: 'T:1:2', command: X}])";

node& fuzzed_node() {
  static const scratch_folder folder;
  static const cluster_file file = read_cluster_text(fuzzed_file, folder.path() / "cluster.yaml");
  // So it stops before any static object that its threads use is destroyed.
  thread_local node running{file, file.nodes.front(), all_kinds(), {}};
  return running;
}

} // namespace
} // namespace troupe

/// Starts the corpus, which is the last argument.
// NOLINTNEXTLINE(readability-identifier-naming,readability-non-const-parameter): libFuzzer's.
extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  using namespace troupe;
  register_kinds(all_kinds());
  const std::filesystem::path corpus = (*arguments)[*count - 1];
  const std::string seeds = from_yaml(seed_requests);
  for (const value each : (std::filesystem::is_directory(corpus) ? value{seeds} : value{}).items())
    write_file(corpus / each.item(0).text(), '\1' + pack_list(0, 1, each.item(0), raw{pack_list(each.item(1))}));
  return 0;
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace troupe;
  if (size == 0)
    return 0;
  rpc_client client = fuzzed_node().connect_locally(false);
  try {
    // The first byte says whether to authenticate.
    if (data[0] % 8 != 0)
      client.socket().send(pack_list(2, "auth", raw{pack_map("token", "0123456789abcdef")}));
    client.socket().send({reinterpret_cast<const char*>(data) + 1, size - 1});
    client.socket().stop_sending();
    for (std::string answers; client.socket().receive(answers, 100ms);)
      answers.clear();
  } catch (const refusal&) {
    // It has closed the connection, or has been asked to wait.
  }
  return 0;
}
