#pragma once

#include "runtime/cluster/node.hpp"
#include "runtime/gateway/kafka.hpp"

namespace troupe {

/// A node's readers, senders and exports, and the loading of its file's tables. Each runs on a thread of its
/// own, as a client of the node, and is started again when it fails or its definition changes.
class connectors {
public:
  /// With `only_tables`, it reads and sends nothing. The arguments must outlive it.
  connectors(node& home, const cluster_file& file, const node_settings& self, bool only_tables = false);

private:
  /// Returns once it is done or stopped. It may throw a refusal.
  using work = std::function<void(rpc_client& client, const complaint& complain, const std::stop_token& stop)>;
  /// What a warning calls it, and a hash of its definition.
  using job_name = std::pair<std::string, std::uint64_t>;

  std::map<job_name, work> wanted(const definitions& defs) const;
  work reader_work(const std::string& pipeline, const reader_definition& reader) const;
  work export_work(const std::shared_ptr<const export_definition>& subject) const;
  void keep_running(const std::string& name, const work& job, const std::stop_token& stop) const;
  void supervise(const std::stop_token& stop) const;

  node& home_;
  const cluster_file& file_;
  const node_settings& self_;
  bool only_tables_;
  std::jthread supervisor_;
};

} // namespace troupe
