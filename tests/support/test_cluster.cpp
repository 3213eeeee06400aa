#include "tests/support/test_cluster.hpp"

#include "schemas/yaml.hpp"

namespace troupe::testing {
namespace {

constexpr std::string_view firewall_table = "inet troupe_test";

int run_nft(const std::string& script) { return process{{"nft", "-f", "-"}, script}.wait(); }

} // namespace

test_cluster::test_cluster(std::size_t size, std::string definitions) : definitions_{std::move(definitions)} {
  while (nodes_.size() < size)
    describe_node();
  for (const auto& each : nodes_)
    start(each.first);
  wait_ready();
}

std::string test_cluster::describe_node() {
  std::string name{static_cast<char>('a' + nodes_.size())};
  nodes_[name] = {{"127.0.0.1", free_port()}, {fmt::format("127.0.1.{}", nodes_.size() + 1), free_port()}};
  std::string text = definitions_ + "\nnodes:\n";
  for (const auto& [each, at] : nodes_)
    text += fmt::format("  - {{name: {0}, client: '{1}', peer: '{2}', data: {0}}}\n", each, at.client.text(),
                        at.peer.text());
  write_file(file(), text);
  return name;
}

void test_cluster::start(const std::string& name, const std::vector<std::string>& options) {
  std::vector<std::string> command{TROUPE_BINARY, "node", "--config", file(), "--name", name};
  command.insert(command.end(), options.begin(), options.end());
  process& started = *(processes_[name] = std::make_unique<process>(command));
  wait_until("a node to listen", [&] { return !started.is_running() || contains(started.errors(), "listens on"); });
}

int test_cluster::stop(const std::string& name, int signal) {
  const auto ending = processes_.extract(name);
  ending.mapped()->signal(signal);
  return ending.mapped()->wait();
}

std::vector<std::string> test_cluster::running() const {
  std::vector<std::string> names;
  names.reserve(processes_.size());
  for (const auto& each : processes_)
    names.push_back(each.first);
  return names;
}

rpc_client test_cluster::connect(const std::string& name) const {
  rpc_client made{client(name), 60s};
  if (!ca.empty())
    made.socket().secure({client(name).host, ca});
  return made;
}

void test_cluster::wait_ready() {
  std::string last;
  const auto is_ready = [&](const std::string& name) {
    if (!(*this)[name].is_running())
      throw std::runtime_error{fmt::format("node {} ended: {}", name, (*this)[name].errors())};
    try {
      const answer status = connect(name).ask("cluster.status");
      last = shown(status);
      std::vector<std::string> up;
      for (const value each : status ? value{*status}["nodes"].items() : value{}.items())
        if (each["state"].text() != "down")
          up.emplace_back(each["name"].text());
      return up == running() && value{*status}["ready"].boolean();
    } catch (const refusal&) {
      return false;
    }
  };
  try {
    wait_until("the cluster to be ready", [&] { return std::ranges::all_of(running(), is_ready); });
  } catch (const std::runtime_error& problem) {
    throw std::runtime_error{fmt::format("{}; the last status was {}", problem.what(), last)};
  }
}

std::string test_cluster::get(const std::string& via, std::string_view method, std::string_view fields,
                              std::string_view path) const {
  const answer outcome = connect(via).ask(method, from_yaml(fields));
  return outcome ? part_of(value{*outcome}, path) : shown(outcome);
}

std::string test_cluster::user_of(const std::string& name) const {
  rpc_client asker = connect(name);
  for (int index = 0;; ++index)
    if (std::string user = fmt::format("probe{}", index);
        value{asker.call("cluster.locate", pack_map("user", user)).c_str()}["owner"].text() == name)
      return user;
}

partition::partition(test_cluster& cluster, const std::vector<std::pair<std::string, std::string>>& pairs,
                     bool both_ways) {
  if (std::getenv("TROUPE_ISOLATED") == nullptr)
    throw std::runtime_error{"partitions are made only in a network namespace of their own: use ./dev"};
  std::string rules;
  for (const auto& [from, to] : pairs) {
    rules += fmt::format("ip saddr {} ip daddr {} drop\n", cluster.peer(from).host, cluster.peer(to).host);
    if (both_ways)
      rules += fmt::format("ip saddr {} ip daddr {} drop\n", cluster.peer(to).host, cluster.peer(from).host);
  }
  if (run_nft(fmt::format("table {} {{\nchain cut {{\ntype filter hook input priority 0\n{}}}\n}}\n", firewall_table,
                          rules)) != 0)
    throw std::runtime_error{"nft failed"};
}

partition::~partition() {
  try {
    run_nft(fmt::format("delete table {}\n", firewall_table));
  } catch (const std::exception& problem) {
    std::fprintf(stderr, "the partition could not be healed: %s\n", problem.what());
  }
}

} // namespace troupe::testing
