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
            httplib::Response& response);
  http_call(const http_call&) = delete;
  http_call& operator=(const http_call&) = delete;
  ~http_call();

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
  /// Throws `outcome_unknown` if the caller goes, or the node stops, before there is an answer.
  answer ask(std::string_view method, const std::string& fields);
  std::string call(std::string_view method, const std::string& fields);
  void authenticate();
  std::string read_body(const httplib::ContentReader& read);

  node& home_;
  const endpoint& door_;
  const std::atomic<bool>& is_stopping_;
  const httplib::Request& request_;
  httplib::Response& response_;
  credentials caller_;
  std::size_t most_body_bytes_ = 0;
  std::size_t body_bytes_ = 0; ///< Its share of all that are held.
  bool has_read_body_ = false;
  bool is_anonymous_ = false;
  std::optional<int> status_; ///< For a failure, in place of the one that goes with its code.
};

constexpr std::size_t most_body_bytes = 15 * mib;

} // namespace troupe
