#pragma once

#include "runtime/cluster/catalog.hpp"
#include "runtime/rpc/server.hpp"
#include "runtime/shard/shard_host.hpp"

namespace troupe {

/// One running node. It serves from when it is made, and stops cleanly when it is destroyed.
class node final : private front {
public:
  /// Throws a refusal, or `damage`.
  node(cluster_file settings, node_settings self, std::vector<kind> kinds);
  ~node() override;

  const endpoint& client_address() const { return client_address_; }

private:
  clocks now() const override { return read_clocks(); }
  std::shared_ptr<const definitions> defs() const override;
  std::string owner_of(std::string_view /*key*/) const override { return self_.name; }
  void ask(address to, std::string message, reply done) override;
  void write(write_batch batch, written then) override { shards_.write(std::move(batch), std::move(then)); }
  void edit(const entry_name& name, const editor& change, reply done) override;
  void warn(std::string_view message, std::uint64_t count) override { problems_.add(message, count); }

  std::shared_ptr<const definitions> load_file();
  void add_commands();
  void dispatch(const command_spec& command, const field& request, reply& done);
  /// Requires `catalog_mutex_`.
  void publish();
  std::string apply(const field& request);
  std::string locate(const field& request) const;
  void report_status(reply& done);

  cluster_file settings_;
  node_settings self_;
  std::vector<kind> kinds_;
  instant started_ = read_clocks().steady;
  warnings problems_;
  data_folder data_;
  std::mutex catalog_mutex_;
  catalog catalog_;
  mutable std::mutex defs_mutex_;
  std::shared_ptr<const definitions> defs_;
  std::vector<command_handler> handlers_; ///< In the order of `all_commands`.
  std::atomic<bool> stopping_ = false;
  rpc_server server_;
  network network_;
  shard_host shards_;
  endpoint client_address_;
};

} // namespace troupe
