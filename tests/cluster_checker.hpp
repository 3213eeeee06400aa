#pragma once

#include "tests/check.hpp"
#include "tests/support/test_cluster.hpp"

#include <thread>

namespace troupe::testing {

/// Writes and reads through some nodes for as long as it lives. Each round gives every user one
/// event, and is sent again until it is acknowledged, so every count is known at every moment.
class cluster_checker {
public:
  cluster_checker(test_cluster& cluster, std::vector<std::string> via) : cluster_{cluster}, via_{std::move(via)} {
    for (int index = 0; index < 200; ++index)
      users_.push_back(fmt::format("checked{}", index));
    thread_ = std::jthread{[this](const std::stop_token& stop) {
      while (!stop.stop_requested())
        take_turn();
    }};
    wait_for_progress();
  }

  void wait_for_progress() {
    wait_until("writes to go on", [&, from = rounds_.load()] { return rounds_ > from + 3; });
  }

  /// Stops, and checks every user through every node. Returns how many requests failed on the way.
  int finish() {
    wait_for_progress();
    thread_ = {};
    while (!write(via_.front())) {
    }
    for (const std::string& name : cluster_.running())
      CHECK(read(name));
    CHECK_MESSAGE(wrong_.empty(), wrong_);
    return failures_;
  }

private:
  std::optional<std::string> call(const std::string& via, std::string_view method, const std::string& fields) {
    try {
      return rpc_client{cluster_.client(via), 20s}.call(method, fields);
    } catch (const refusal&) {
      ++failures_;
      std::this_thread::sleep_for(10ms);
      return std::nullopt;
    }
  }

  bool write(const std::string& via) {
    collector events;
    for (const std::string& user : users_)
      events.add().put_map("id", rounds_.load(), "user", user, "action", "a");
    const bool is_acknowledged = call(via, "event.put", pack_map("events", raw{events.as_list()})).has_value();
    rounds_ += is_acknowledged ? 1 : 0;
    return is_acknowledged;
  }

  /// Requires that the last write was acknowledged.
  bool read(const std::string& via) {
    const auto counts =
        call(via, "profile.query", pack_map("users", users_, "fn", "count", "at", read_clocks().wall + 1h));
    for (const auto [user, count] : counts ? value{*counts}["values"].members() : value{}.members())
      if (count.integer() != rounds_)
        wrong_ = fmt::format("through {}, {} had {} events of {}", via, user.text(), count.integer(), rounds_.load());
    return counts.has_value();
  }

  void take_turn() {
    if (write(random_.pick(via_)))
      read(random_.pick(via_));
  }

  test_cluster& cluster_;
  std::vector<std::string> via_;
  std::vector<std::string> users_;
  dice random_{1};
  std::atomic<int> rounds_ = 0;
  int failures_ = 0;
  std::string wrong_;
  std::jthread thread_;
};

} // namespace troupe::testing
