#include "runtime/gateway/http_door.hpp"

#include "runtime/net/waiting.hpp"
#include "schemas/json.hpp"
#include <httplib.h>

namespace troupe {
namespace {

constexpr std::size_t most_body_bytes = 15 * mib;

int status_of(error_code code) {
  switch (code) {
  case error_code::bad_request: return 400;
  case error_code::denied: return 403;
  case error_code::not_found: return 404;
  case error_code::busy: return 429;
  default: return 503;
  }
}

void respond_with(httplib::Response& response, int status, const std::string& packed) {
  response.status = status;
  response.set_content(to_json(value{packed}) + '\n', "application/json");
}

void respond_with(httplib::Response& response, int status, const error& failure) {
  respond_with(response, status, pack_map("error", name_of(failure.code), "message", failure.message));
}

void take_post(node& home, const std::atomic<bool>& is_stopping, const httplib::Request& request,
               httplib::Response& response, const httplib::ContentReader& read) {
  std::string body;
  const instant deadline = read_steady_clock() + 30s;
  const bool is_whole = !request.is_multipart_form_data() && read([&](const char* bytes, std::size_t size) {
    return body.append(bytes, size).size() <= most_body_bytes && !is_stopping && read_steady_clock() < deadline;
  });
  if (!is_whole) {
    response.set_header("Connection", "close");
    return respond_with(response, request.is_multipart_form_data() ? 415 : 413,
                        error{error_code::bad_request,
                              "send the records themselves as the body, whole, at most 15 MiB of them, within 30 s"});
  }
  // Browsers add this to every POST, so no page can post here, on loopback either.
  if (request.has_header("Origin"))
    refuse(error_code::denied, "web pages may not post events");
  if (trim(body).empty())
    refuse("the body is empty");
  rpc_client client = home.connect_locally(false);
  if (const std::string credentials = request.get_header_value("Authorization"); !credentials.empty())
    client.call("auth", pack_map("token", trim(std::string_view{credentials}.substr(
                                              lower_case(credentials).starts_with("bearer ") ? 7 : 0))));
  const std::string pipeline = request.matches[1];
  const std::string key = request.get_header_value("Idempotency-Key");
  const std::string record =
      pack_map("data", blob{body}, "source", "http", "key", key.empty() ? std::nullopt : std::optional{"http:" + key});
  const std::string outcome =
      client.call("pipeline.put", pack_map("pipeline", pipeline.empty() ? std::nullopt : std::optional{pipeline},
                                           "records", raw{pack_list(raw{record})}));
  const value counts{outcome};
  const bool took_none =
      counts["accepted"].natural() + counts["duplicates"].natural() + counts["filtered"].natural() == 0;
  respond_with(response, took_none && counts["rejected"].size() > 0 ? 422 : 200, outcome);
}

} // namespace

http_door::http_door(node& home, const endpoint& where) : server_{std::make_unique<httplib::Server>()} {
  server_->set_tcp_nodelay(true).set_keep_alive_max_count(100'000).set_keep_alive_timeout(2).set_payload_max_length(
      most_body_bytes);
  // Its own default would let two nodes share a port.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server_->new_task_queue = [] { return new httplib::ThreadPool{64}; };
  server_->Post(
      R"(/events|/pipelines/([^/]{1,256}))",
      [this, &home](const httplib::Request& request, httplib::Response& response, const httplib::ContentReader& read) {
        try {
          take_post(home, is_stopping_, request, response, read);
        } catch (const refusal& problem) {
          respond_with(response, status_of(problem.reason().code), problem.reason());
        }
      });
  server_->set_error_handler([](const httplib::Request&, httplib::Response& response) {
    if (response.body.empty())
      respond_with(response, response.status,
                   error{error_code::bad_request, "POST records to /events or /pipelines/NAME"});
  });
  if (!server_->bind_to_port(where.host, where.port))
    refuse(error_code::unavailable, "cannot listen on {}: {}", where.text(), system_problem());
  thread_ = std::thread{[this] { server_->listen_after_bind(); }};
  wait_while(5s, [&] { return !server_->is_running(); });
}

http_door::~http_door() {
  is_stopping_ = true;
  server_->stop();
  thread_.join();
}

} // namespace troupe
