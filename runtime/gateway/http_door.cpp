#include "runtime/gateway/http_door.hpp"

#include "runtime/gateway/http_call.hpp"
#include "runtime/gateway/http_server.hpp"
#include "runtime/net/waiting.hpp"

namespace troupe {
namespace {

constexpr std::string_view usage =
    "POST records to /events or /pipelines/NAME, or a command to /api/NAME; GET /, /metrics, /health or /ready";
/// An answer that fits one packet comes no sooner for being compressed.
constexpr std::size_t packet_bytes = 1000;

} // namespace

http_door::http_door(node& home, const node_settings& self) : server_{std::make_unique<http_server>(self.tls)} {
  const endpoint& where = *self.http;
  server_->set_default_headers(
      {{"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
  const auto serve = [this, &home, &where](auto work) {
    return
        [this, &home, &where, work](const httplib::Request& request, httplib::Response& response, const auto&... rest) {
          http_call call{home, where, server_->is_stopping, request, response};
          try {
            std::invoke(work, call, rest...);
          } catch (const refusal& problem) {
            call.fail(problem.reason());
          }
          if (response.body.size() > packet_bytes)
            http_server::allow_gzip();
        };
  };
  using reading = httplib::Server::HandlerWithContentReader;
  server_->Post(R"(/events|/pipelines/([^/]{1,256}))", reading{serve(&http_call::post_records)});
  server_->Post(R"(/api/([\w.]{1,64}))", reading{serve(&http_call::post_command)});
  server_->Get("/metrics", serve(&http_call::get_metrics));
  server_->Get("/ready", serve(&http_call::get_readiness));
  server_->Get("/health", serve(&http_call::get_health));
  server_->Get(R"(/|/console/([\w.-]{1,64}))", serve(&http_call::get_console_file));
  server_->set_error_handler([this, &home, &where](const httplib::Request& request, httplib::Response& response) {
    const int status = response.status;
    if (response.body.empty())
      http_call{home, where, server_->is_stopping, request, response}.fail(
          {error_code::bad_request, std::string{usage}});
    response.status = status;
  });
  if (!server_->listen_on(where))
    refuse(error_code::unavailable, "cannot listen on {}: {}", where.text(), system_problem());
  thread_ = std::thread{[this] { server_->listen_after_bind(); }};
  wait_while(5s, [&] { return !server_->is_running(); });
}

http_door::~http_door() {
  server_->is_stopping = true;
  server_->stop();
  thread_.join();
}

} // namespace troupe
