#pragma once

#include "runtime/cluster/node.hpp"

namespace httplib {
struct Request;
struct Response;
class ContentReader;
} // namespace httplib

namespace troupe {

/// One HTTP request, which goes to its node as a client's would. All may throw a refusal.
class http_call {
public:
  http_call(node& home, const endpoint& door, const std::atomic<bool>& is_stopping, const httplib::Request& request,
            httplib::Response& response)
      : home_{home}, door_{door}, is_stopping_{is_stopping}, request_{request}, response_{response} {}

  void post_records(const httplib::ContentReader& read);
  void post_command(const httplib::ContentReader& read);
  void get_metrics();
  void get_health() { respond(200, pack_map("alive", true)); }
  void get_readiness();
  void get_console_file();

  void fail(const error& failure);

private:
  void respond(int status, const std::string& packed);
  /// Against a page of another site whose name has been pointed at this machine.
  void check_host() const;
  rpc_client connect();
  std::string read_body(const httplib::ContentReader& read);

  node& home_;
  const endpoint& door_;
  const std::atomic<bool>& is_stopping_;
  const httplib::Request& request_;
  httplib::Response& response_;
  std::size_t most_body_bytes_ = 0;
  bool has_read_body_ = false;
  bool is_anonymous_ = false;
  std::optional<int> status_; ///< For a failure, in place of the one that goes with its code.
};

constexpr std::size_t most_body_bytes = 15 * mib;

} // namespace troupe
