#pragma once

#include "runtime/cluster/map_watch.hpp"
#include "runtime/cluster/running_member.hpp"
#include "runtime/net/http_client.hpp"
#include "runtime/rpc/client.hpp"
#include "runtime/rpc/server.hpp"

namespace troupe {

/// One running node: a member of a cluster, and the commands that clients send it. It serves from
/// when it is made, and hands over and stops cleanly when it is destroyed.
class node final : private front {
public:
  struct options {
    recovery recovers = {};
    std::function<void(control::ending)> on_end = [](control::ending) {};
  };

  /// The kinds' own commands must be among `all_commands`. Throws a refusal, or `damage`.
  node(cluster_file settings, node_settings self, std::vector<kind> kinds, options given);
  ~node() override;

  const endpoint& client_address() const { return client_address_; }

  /// These are safe from any thread. A connection that is not `trusted` must authenticate as any other.
  rpc_client connect_locally(bool trusted);
  rpc_server& server() { return server_; }
  /// Those of a client at that address, before it has shown a token.
  credentials stranger(std::string client = {}) const {
    return credentials{self_.needs_token ? credentials::origin::exposed : credentials::origin::trusted,
                       std::move(client)};
  }
  bool needs_token() const { return self_.needs_token || !services()->services.empty(); }
  front& as_front() { return *this; }
  /// Null until it has joined its cluster.
  std::shared_ptr<const definitions> joined_defs() const { return is_joined_ ? defs() : nullptr; }
  bool owns(std::string_view key) const { return owner_of(key) == self_.name && member_.has_lease(); }
  void warn(std::string_view message, std::uint64_t count) override { problems_.add(message, count); }
  /// Why callers should not be sent here, if they should not.
  std::optional<std::string> unreadiness();
  /// Replaces what its metrics say of the whole cluster.
  void publish(measurements of_cluster);

private:
  /// A command that came before the node had joined.
  struct early_command {
    const command_spec* command;
    std::string fields;
    credentials caller;
    std::weak_ptr<listener> connection;
    reply done;
    instant deadline;
  };

  clocks now() const override { return read_clocks(); }
  std::shared_ptr<const definitions> defs() const override { return member_.view()->definitions.defs(); }
  std::shared_ptr<const catalog_entries> entries() const override { return member_.view()->definitions.entries(); }
  std::shared_ptr<const definitions> draft(const entry_name& name, const document& content) const override {
    return member_.view()->definitions.draft(name, content);
  }
  const std::string& name() const override { return self_.name; }
  bool is_crowded() const override { return shards_.is_nearly_crowded(); }
  std::string owner_of(std::string_view key) const override;
  void ask(address to, std::string message, reply done) override;
  void survey(survey_plan plan, surveyed then) override { member_.requests().survey(std::move(plan), std::move(then)); }
  void write(write_batch batch, written then) override { member_.requests().write(std::move(batch), std::move(then)); }
  void emit(address to, std::string_view piece) override { member_.pieces().add(std::move(to), piece); }
  std::uint64_t random() override;
  void edit(const entry_name& name, editor change, const service_definition& by, reply done) override;
  void run_aside(std::function<void()> work) override { network_.run_aside(std::move(work)); }
  void post(const http_target& to, std::string json, reply done) override {
    calls_.post(to, std::move(json), std::move(done));
  }

  void gather_handlers();
  void tick();
  void pulse(bool is_last);
  void answer_call(std::string_view question, reply done);
  /// Adds what the kinds from `first` on have to say.
  void extend_status(std::string status, std::size_t first, reply done);

  // In node_requests.cpp.
  std::shared_ptr<stream_handler> make_connection(credentials caller);
  void dispatch(const command_spec& command, const field& request, credentials& caller,
                const std::weak_ptr<listener>& connection, reply& done);
  /// Definitions that have the services, before the node has joined too.
  std::shared_ptr<const definitions> services() const;
  void authenticate(const field& request, credentials& caller, reply& done);
  void carry_out(const command_spec& command, const field& request, credentials& caller,
                 const std::weak_ptr<listener>& connection, reply& done);
  void release_early_commands();

  // In node_figures.cpp.
  void report_figures(reply done);
  void report_metrics(reply done);
  std::string metrics(value figures);

  cluster_file settings_;
  node_settings self_;
  std::vector<kind> kinds_;
  instant started_ = read_steady_clock();
  warnings problems_;
  std::vector<command_handler> handlers_; ///< In the order of `all_commands`.
  command_handlers local_handlers_;       ///< For what other nodes ask about this one.
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> is_joined_ = false;
  std::atomic<bool> is_handing_over_ = false;
  std::mutex pulse_mutex_;
  std::mutex published_mutex_;
  measurements published_;
  command_stats stats_;
  rpc_server server_;
  network network_;
  running_member member_;
  shard_host& shards_ = member_.shards();
  map_watch map_;
  http_pools calls_;
  std::mutex early_mutex_;
  std::vector<early_command> early_;
  endpoint client_address_;
};

} // namespace troupe
