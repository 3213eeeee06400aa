#pragma once

#include "actors/reply.hpp"
#include "schemas/sink.hpp"

#include <condition_variable>
#include <deque>
#include <thread>

namespace troupe {

/// Gives the body of a success, or else `unavailable` with the cause. It follows no redirect and uses
/// no proxy. Each thread keeps its connections.
answer http_post(const http_target& to, std::string_view content_type, std::string_view body,
                 const std::stop_token& stop);

/// Makes posts on threads of its own, which it starts as they are needed. Safe from any thread.
class http_pool {
public:
  /// The target's timeout counts from now.
  void post(http_target to, std::string json, reply done);
  /// Every reply has been answered when it returns, and later ones are at once.
  void stop();

private:
  struct job {
    http_target to;
    std::string json;
    instant deadline;
    reply done;
  };

  void work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<job> jobs_;
  std::size_t idle_ = 0;
  bool is_stopped_ = false;
  std::vector<std::jthread> threads_;
};

/// A pool for each URL, so that one service that hangs holds up no other. Safe from any thread.
class http_pools {
public:
  void post(http_target to, std::string json, reply done);
  void stop();

private:
  std::mutex mutex_;
  std::map<std::string, http_pool> pools_;
  bool is_stopped_ = false;
};

} // namespace troupe
