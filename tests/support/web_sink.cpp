#include "tests/support/web_sink.hpp"

#include "runtime/cli/child_process.hpp"

#include <fmt/format.h>
#include <httplib.h>

namespace troupe::testing {
namespace {

httplib::Client client_for(std::uint16_t port) {
  httplib::Client client{"127.0.0.1", port};
  client.set_read_timeout(60);
  return client;
}

std::string summary_of(const httplib::Result& got) {
  return got ? fmt::format("{} {}", got->status, got->body) : httplib::to_string(got.error());
}

} // namespace

struct web_sink::state {
  httplib::Server server;
  int port = 0;
  std::thread listener;
  std::mutex mutex;
  int status = 200;
  std::string reply;
  std::vector<std::string> bodies;
  std::size_t requests = 0;
};

web_sink::web_sink() : state_{std::make_unique<state>()} {
  state_->server.set_keep_alive_timeout(1).Post(".*",
                                                [this](const httplib::Request& request, httplib::Response& response) {
                                                  const std::lock_guard lock{state_->mutex};
                                                  ++state_->requests;
                                                  if (response.status = state_->status; response.status == 200)
                                                    state_->bodies.push_back(request.body);
                                                  response.set_content(state_->reply, "application/json");
                                                });
  state_->port = state_->server.bind_to_any_port("127.0.0.1");
  state_->listener = std::thread{[this] { state_->server.listen_after_bind(); }};
  wait_until("the web server to listen", [&] { return state_->server.is_running(); });
}

web_sink::~web_sink() {
  state_->server.stop();
  state_->listener.join();
}

std::string web_sink::url() const { return fmt::format("http://127.0.0.1:{}/hook", state_->port); }

void web_sink::answer_with(int status, std::string body) {
  const std::lock_guard lock{state_->mutex};
  state_->status = status;
  state_->reply = std::move(body);
}

std::vector<std::string> web_sink::bodies() const {
  const std::lock_guard lock{state_->mutex};
  return state_->bodies;
}

std::size_t web_sink::requests() const {
  const std::lock_guard lock{state_->mutex};
  return state_->requests;
}

std::string get_from(std::uint16_t port, const std::string& path, const http_headers& headers) {
  return summary_of(client_for(port).Get(path, httplib::Headers{headers.begin(), headers.end()}));
}

std::string post_to(std::uint16_t port, const std::string& path, const std::string& body, const http_headers& headers) {
  return summary_of(client_for(port).Post(path, {headers.begin(), headers.end()}, body, "application/json"));
}

} // namespace troupe::testing
