#pragma once

#include "runtime/cluster/router.hpp"
#include "runtime/observe/warnings.hpp"
#include <deque>

namespace troupe {

/// Pieces on their way to other entities' journals. What came for one since the last `flush` travels
/// as one item, which is sent until it is stored. Safe from any thread.
class outbox {
public:
  outbox(router& requests, warnings& problems) : requests_{requests}, problems_{problems} {}

  void add(address to, std::string_view piece);
  void flush();
  bool is_empty() const { return bytes_ == 0; }

private:
  void send(const address& to, std::vector<std::string> items);

  router& requests_;
  warnings& problems_;
  std::atomic<std::size_t> bytes_ = 0; ///< Not yet stored.
  std::mutex mutex_;                   ///< Guards what follows.
  std::map<address, std::deque<std::string>> items_;
  std::set<address> being_sent_;
};

} // namespace troupe
