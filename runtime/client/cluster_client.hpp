#pragma once

#include "runtime/client/split_put.hpp"

#include <absl/container/btree_map.h>
#include <absl/container/flat_hash_map.h>

#include <memory>

namespace troupe {

/// A client of a whole cluster, for one thread. It takes each request to its owner, and sends it again
/// where that is safe. Failures are answers, and only an interrupted wait throws.
class cluster_client {
public:
  using response = rpc_client::response;

  /// It connects when it first has to.
  explicit cluster_client(client_settings settings) : nodes_{std::make_unique<switchboard>(std::move(settings))} {}
  /// It has that one connection, and ends with it.
  cluster_client(rpc_client connected, duration patience, std::stop_token stop = {});

  /// Both throw a refusal if no node takes the connection. Without the second, the map is learnt along the way.
  void connect(duration patience);
  void learn_map();
  /// Takes any answer that lists `nodes` as the map does.
  void adopt_map(value answered) { nodes_->adopt_map(answered); }

  /// `fields` is a packed map, or empty. Returns the request's id.
  std::uint64_t send(std::string_view method, std::string_view fields = {});
  /// Puts off sending, so that several requests leave together at the next wait.
  std::uint64_t queue(std::string_view method, std::string_view fields = {});
  /// Sends all that is queued.
  void flush();

  /// Any answer. Requires that one is owed.
  response receive();
  /// That request's answer. Requires that it is owed.
  answer receive(std::uint64_t id);

  answer ask(std::string_view method, std::string_view fields = {}) { return receive(queue(method, fields)); }
  /// As `ask`, but throws the error.
  std::string call(std::string_view method, std::string_view fields = {});

  /// Where a request for that key would go now, if it knows the owner.
  std::optional<endpoint> owner_of(std::string_view key) const;

private:
  struct request {
    value content() const { return fields.empty() ? value{} : value{fields}; }

    std::string method;
    std::string fields;
    std::optional<shard_id> shard;
    std::shared_ptr<split_put> whole = {};
    std::uint64_t whole_id = 0;
    std::size_t part = 0;
    node_link* via = nullptr;
    instant failing_since = never;
    instant unconnected_since = never;
    bool may_have_happened = false;
  };

  bool queue_in_parts(std::uint64_t id, value fields);
  void start(std::uint64_t id, request made);
  void dispatch(std::uint64_t id, request& job);
  void take_answer(std::uint64_t id, node_link& from, answer outcome);
  void take_loss(node_link& lost);
  bool has_patience(instant& since, duration patience) const;
  void try_later(std::uint64_t id, instant failing_since);
  void finish(std::uint64_t id, answer outcome);
  void work(switchboard::aim wanted);
  void wait();

  std::unique_ptr<switchboard> nodes_;
  absl::flat_hash_map<std::uint64_t, request> open_;
  std::multimap<instant, std::uint64_t> resting_;
  absl::btree_map<std::uint64_t, answer> finished_;
  std::uint64_t next_id_ = switchboard::first_id;
};

} // namespace troupe
