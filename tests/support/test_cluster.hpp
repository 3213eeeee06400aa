#pragma once

#include "tests/support/test_node.hpp"

#include <map>

namespace troupe::testing {

/// Real node processes named a, b, c and so on, each with a loopback address of its own.
class test_cluster {
public:
  /// `definitions` is a cluster file without its `nodes`. The nodes start, and it waits until they are ready.
  explicit test_cluster(std::size_t size, std::string definitions = "features: {n: {fn: count}}");

  /// Adds a node to the file, and returns its name.
  std::string describe_node();
  void start(const std::string& name, const std::vector<std::string>& options = {});
  /// Returns the exit status.
  int stop(const std::string& name, int signal);
  /// Until every running node says that it is ready, and that just the running nodes are members that are up.
  void wait_ready();

  std::vector<std::string> running() const;
  process& operator[](const std::string& name) { return *processes_.at(name); }
  const endpoint& peer(const std::string& name) const { return nodes_.at(name).peer; }
  const endpoint& client(const std::string& name) const { return nodes_.at(name).client; }
  std::filesystem::path file() const { return folder_.path() / "cluster.yaml"; }
  std::filesystem::path data(const std::string& name) const { return folder_.path() / name; }

  rpc_client connect(const std::string& name) const;
  /// `fields` is YAML. Gives the part of the result at the path, or else the error's code.
  std::string get(const std::string& via, std::string_view method, std::string_view fields,
                  std::string_view path) const;
  /// A user whose profile that node owns now.
  std::string user_of(const std::string& name) const;

  std::string ca = {}; ///< With this file, it connects with TLS.

private:
  struct addresses {
    endpoint client;
    endpoint peer;
  };

  scratch_folder folder_;
  std::string definitions_;
  std::map<std::string, addresses> nodes_;
  std::map<std::string, std::unique_ptr<process>> processes_;
};

/// Drops packets between nodes, silently. It works only in a network namespace that `./dev` has
/// made for the purpose, and heals when it is destroyed.
class partition {
public:
  /// Cuts both connections of each pair, in one direction or in both.
  partition(test_cluster& cluster, const std::vector<std::pair<std::string, std::string>>& pairs,
            bool both_ways = true);
  partition(const partition&) = delete;
  partition& operator=(const partition&) = delete;
  ~partition();
};

} // namespace troupe::testing
