#pragma once

#include "runtime/client/node_link.hpp"
#include "schemas/placement.hpp"

#include <deque>

namespace troupe {

/// A client's connections, and its copy of the shard map, by which it chooses among them.
class switchboard {
public:
  /// Lower ids are its own.
  static constexpr std::uint64_t first_id = 2;

  enum class aim : std::uint8_t { sending, receiving };

  struct news {
    std::vector<std::pair<node_link*, rpc_client::response>> answers;
    /// Links that broke with requests open. Any answers that they gave first are above.
    std::vector<node_link*> losses;
  };

  explicit switchboard(client_settings settings);
  switchboard(rpc_client connected, client_settings settings);

  const client_settings& settings() const { return settings_; }
  /// On every connection, now and later.
  void present(std::string_view token);

  bool knows_owners() const { return listed_.size() > 1; }
  /// Nothing if it is not known, or is being avoided.
  node_link* owner_of(std::optional<shard_id> shard, instant now) const;
  /// The owner if it can be reached, and else any node.
  result<node_link*> choose(std::optional<shard_id> shard);

  void adopt_map(value answered);
  /// Asks that node for the map, if the copy is old. No request waits for the answer.
  void keep_map_fresh(node_link& via);
  void doubt_map() { map_due_ = std::min(map_due_, read_steady_clock() + 100ms); }

  /// Sends and receives what it can, and waits until `end` at most for the chance to do what is wanted.
  news exchange(aim wanted, instant end);
  bool has_queued();

private:
  bool is_ready(node_link& link);
  node_link& link_to(const endpoint& address);
  void receive_from(node_link& link, news& found);
  void send_queued(news& found);
  void serve(node_link& link, bool is_readable, news& found);
  void lose(node_link& link, const refusal& problem, news& found);
  [[noreturn]] void give_up();

  client_settings settings_;
  std::deque<node_link> links_;    ///< It only grows, so that requests can point into it.
  std::vector<node_link*> listed_; ///< Those that were given, and then the rest of the map's.
  std::vector<node_link*> owners_ = std::vector<node_link*>(shard_count);
  instant map_due_;
};

} // namespace troupe
