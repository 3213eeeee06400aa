#include "runtime/gateway/http_door.hpp"

#include "runtime/gateway/http_call.hpp"
#include "runtime/net/waiting.hpp"

#include <httplib.h>

namespace troupe {
namespace {

constexpr std::string_view usage =
    "POST records to /events or /pipelines/NAME, or a command to /api/NAME; GET /, /metrics, /health or /ready";

std::unique_ptr<httplib::Server> make_server(const std::optional<tls_identity>& tls) {
  if (!tls)
    return std::make_unique<httplib::Server>();
  // Each connection takes the certificate that is in its files by then.
  const auto choose_certificate = [](SSL* session, void* own) {
    return SSL_set_SSL_CTX(session, tls_context(*static_cast<const tls_identity*>(own)).get()) == nullptr ? 0 : 1;
  };
  return std::make_unique<httplib::SSLServer>([&](SSL_CTX& context) {
    SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION);
    SSL_CTX_set_options(&context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_cert_cb(&context, choose_certificate, const_cast<tls_identity*>(&*tls));
    return true;
  });
}

} // namespace

http_door::http_door(node& home, const node_settings& self) : server_{make_server(self.tls)} {
  const endpoint& where = *self.http;
  server_->set_tcp_nodelay(true).set_keep_alive_max_count(100'000).set_keep_alive_timeout(2).set_payload_max_length(
      most_body_bytes);
  // Its own default would let two nodes share a port.
  server_->set_socket_options([](int socket) {
    const int on = 1;
    setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  });
  server_->set_default_headers(
      {{"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
       {"Cross-Origin-Resource-Policy", "same-origin"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
  server_->new_task_queue = [] { return new httplib::ThreadPool{64}; };
  const auto serve = [this, &home, &where](auto work) {
    return
        [this, &home, &where, work](const httplib::Request& request, httplib::Response& response, const auto&... rest) {
          http_call call{home, where, is_stopping_, request, response};
          try {
            std::invoke(work, call, rest...);
          } catch (const refusal& problem) {
            call.fail(problem.reason());
          }
        };
  };
  using reading = httplib::Server::HandlerWithContentReader;
  server_->Post(R"(/events|/pipelines/([^/]{1,256}))", reading{serve(&http_call::post_records)});
  server_->Post(R"(/api/([\w.]{1,64}))", reading{serve(&http_call::post_command)});
  server_->Get("/metrics", serve(&http_call::get_metrics));
  server_->Get("/ready", serve(&http_call::get_readiness));
  server_->Get("/health", serve(&http_call::get_health));
  server_->Get(R"(/|/console/([\w.-]{1,64}))", serve(&http_call::get_console_file));
  // The library would read any other body whole, from anyone.
  const reading refuse_body{serve([](http_call&, const auto&) { refuse(error_code::not_found, "{}", usage); })};
  server_->Post(".*", refuse_body).Put(".*", refuse_body).Patch(".*", refuse_body).Delete(".*", refuse_body);
  server_->set_error_handler([this, &home, &where](const httplib::Request& request, httplib::Response& response) {
    const int status = response.status;
    if (response.body.empty())
      http_call{home, where, is_stopping_, request, response}.fail({error_code::bad_request, std::string{usage}});
    response.status = status;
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
