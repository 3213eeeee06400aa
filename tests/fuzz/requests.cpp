// A libFuzzer target. The input is what a client sends to a real node, which has no host and no sender.

#include "runtime/cli/scratch_folder.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/cluster/node.hpp"

namespace troupe {
namespace {

constexpr std::string_view fuzzed_file = R"(nodes: [{name: a, client: '127.0.0.1:0'}]
services:
  - {name: s, token: 0123456789abcdef, mask: [m], allow: [token.issue, alert.list, cluster.locate, event.*, profile.*, batch.put, stream.*, table.*, pipeline.put, terminal.*]}
features: {n: {fn: count, days: 7}, t: {fn: top, of: target}}
tables: {t: {key: k}}
pipelines: {p: {transform: {lookup: t, by: user}, send: [profiles, {stream: s}]}})";

node& fuzzed_node() {
  static const scratch_folder folder;
  static const cluster_file file = read_cluster_text(fuzzed_file, folder.path() / "cluster.yaml");
  // It is never stopped, since its threads would outlive what they use.
  static auto* const running = new node{file, file.nodes.front(), all_kinds(), {}};
  return *running;
}

} // namespace
} // namespace troupe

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
