#include "runtime/gateway/http_call.hpp"

#include "runtime/gateway/http_server.hpp"
#include "runtime/observe/console_files.hpp"
#include "schemas/json.hpp"

#include <re2/re2.h>

#include <future>

namespace troupe {
namespace {

std::atomic<std::size_t> all_body_bytes{0};

int status_of(error_code code) {
  switch (code) {
  case error_code::bad_request: return 400;
  case error_code::denied: return 403;
  case error_code::not_found: return 404;
  case error_code::lease_lost:
  case error_code::incomplete: return 409;
  case error_code::busy:
  case error_code::quota_exhausted: return 429;
  default: return 503;
  }
}

} // namespace

http_call::http_call(node& home, const endpoint& door, const std::atomic<bool>& is_stopping,
                     const httplib::Request& request, httplib::Response& response)
    : home_{home}, door_{door}, is_stopping_{is_stopping}, request_{request}, response_{response},
      caller_{home.stranger(request.remote_addr)} {}

http_call::~http_call() { all_body_bytes -= body_bytes_; }

void http_call::respond(int status, const std::string& packed) {
  response_.status = status;
  response_.set_content(to_json(value{packed}) + '\n', "application/json");
}

void http_call::fail(const error& failure) {
  if (request_.method == "POST" && !has_read_body_)
    response_.set_header("Connection", "close");
  if (status_ == 401)
    response_.set_header("WWW-Authenticate", "Bearer");
  collector members;
  members.add().put_all("error", name_of(failure.code));
  members.add().put_all("message", failure.message);
  if (!failure.details.empty() && !is_not_now(failure))
    members.add().put_all("details", raw{failure.details});
  respond(status_.value_or(status_of(failure.code)), members.as_map());
}

void http_call::check_host() const {
  static const RE2 plain{R"((?i)(localhost|[\d.]+|\[[\da-f:.]+\])(:\d+)?)"};
  const std::string host = request_.get_header_value("Host");
  if (is_anonymous_ && !RE2::FullMatch(host, plain) && !same_ignoring_case(host.substr(0, host.rfind(':')), door_.host))
    refuse(error_code::denied,
           "without services, a node answers only to its IP address, to localhost, or to the name in its `http`");
}

answer http_call::ask(std::string_view method, const std::string& fields) {
  if (const result<std::size_t> size = framer{}.measure(fields); !size)
    return size.error();
  const auto state = std::make_shared<std::atomic<presence>>(presence::here);
  std::promise<answer> promised;
  auto coming = promised.get_future();
  home_.server().call(
      command_named(method), value{fields}, caller_,
      reply{[promised = std::move(promised)](answer outcome) mutable { promised.set_value(std::move(outcome)); },
            state});
  for (int last_looks = 10; coming.wait_for(100ms) != std::future_status::ready;)
    if ((is_stopping_ || http_server::has_caller_gone()) && --last_looks == 0) {
      *state = presence::gone;
      refuse(error_code::outcome_unknown, "the node is stopping");
    } else if (last_looks < 10) {
      *state = presence::stopped_sending;
    }
  return coming.get();
}

std::string http_call::call(std::string_view method, const std::string& fields) {
  answer outcome = ask(method, fields);
  if (!outcome)
    throw refusal{outcome.error()};
  return std::move(*outcome);
}

void http_call::authenticate() {
  const std::string header = request_.get_header_value("Authorization");
  const std::string_view token =
      trim(std::string_view{header}.substr(lower_case(header).starts_with("bearer ") ? 7 : 0));
  const answer known = header.empty() && !home_.needs_token()
                           ? pack_map()
                           : ask("auth", pack_map("token", token.substr(0, limits::token_bytes + 1)));
  if (!known && known.error().code == error_code::denied && !request_.path.starts_with("/events") &&
      !request_.path.starts_with("/pipelines/"))
    status_ = 401;
  if (!known)
    throw refusal{header.empty() ? error{known.error().code, "send a service's token, as Authorization: Bearer TOKEN"}
                                 : known.error()};
  // Where no token is needed, any would do.
  is_anonymous_ = header.empty() || value{*known}["service"].text() == service_definition::anonymous()->name;
  most_body_bytes_ = value{*known}["user"].is_nil() ? most_body_bytes : limits::user_request_bytes / 2;
}

std::string http_call::read_body(const httplib::ContentReader& read) {
  std::string body;
  // Chunks have heads of their own.
  http_server::allow_body(2 * most_body_bytes_, 30s);
  has_read_body_ = !request_.is_multipart_form_data() && read([&](const char* bytes, std::size_t size) {
    body_bytes_ += size;
    return (all_body_bytes += size) <= gib && body.append(bytes, size).size() <= most_body_bytes_;
  });
  if (has_read_body_) {
    http_server::note_body_read();
    return body;
  }
  if (body.size() < body_bytes_)
    refuse(error_code::busy, "the node's buffers are full");
  status_ = request_.is_multipart_form_data() ? 415 : 413;
  refuse("send the records themselves as the body, whole, at most {} of them, within 30 s",
         most_body_bytes_ < mib ? fmt::format("{} KiB", most_body_bytes_ / kib)
                                : fmt::format("{} MiB", most_body_bytes_ / mib));
}

void http_call::post_records(const httplib::ContentReader& read) {
  // Browsers add this to every POST, so no page can post here, on loopback either.
  if (request_.has_header("Origin"))
    refuse(error_code::denied, "web pages may not post events");
  authenticate();
  const std::string body = read_body(read);
  if (trim(body).empty())
    refuse("the body is empty");
  const std::string pipeline = request_.matches[1];
  const std::string key = request_.get_header_value("Idempotency-Key");
  const std::string record =
      pack_map("data", blob{body}, "source", "http", "key", key.empty() ? std::nullopt : std::optional{"http:" + key});
  const std::string outcome =
      call("pipeline.put", pack_map("pipeline", pipeline.empty() ? std::nullopt : std::optional{pipeline}, "records",
                                    raw{pack_list(raw{record})}));
  const value counts{outcome};
  const bool took_none =
      counts["accepted"].natural() + counts["duplicates"].natural() + counts["filtered"].natural() == 0;
  respond(took_none && counts["rejected"].size() > 0 ? 422 : 200, outcome);
}

void http_call::post_command(const httplib::ContentReader& read) {
  const std::string origin = request_.get_header_value("Origin");
  const std::string host = request_.get_header_value("Host");
  if (request_.has_header("Origin") && origin != "http://" + host && origin != "https://" + host)
    refuse(error_code::denied, "a page from another site may not send commands");
  authenticate();
  if (request_.has_header("Origin"))
    check_host();
  const std::string body = read_body(read);
  const std::string method = request_.matches[1];
  const std::string fields = trim(body).empty() ? pack_map() : from_json(body);
  const answer outcome = ask(method, fields);
  if (!outcome && method == "auth")
    status_ = 401;
  outcome ? respond(200, *outcome) : fail(outcome.error());
}

void http_call::get_metrics() {
  authenticate();
  if (door_.is_loopback())
    check_host();
  const std::string text = call("cluster.metrics", pack_map());
  response_.set_content(std::string{value{text}.text()}, "text/plain; version=0.0.4; charset=utf-8");
}

void http_call::get_readiness() {
  const auto trouble = home_.unreadiness();
  respond(trouble ? 503 : 200, pack_map("ready", !trouble, "trouble", trouble));
}

void http_call::get_console_file() {
  static const std::map<std::string, const char*> types{{".html", "text/html; charset=utf-8"},
                                                        {".js", "text/javascript; charset=utf-8"},
                                                        {".css", "text/css; charset=utf-8"},
                                                        {".svg", "image/svg+xml"}};
  const std::string name = request_.path == "/" ? "index.html" : request_.matches[1].str();
  response_.set_content(std::string{named_in(console_files(), "file", name)},
                        types.at(std::filesystem::path{name}.extension()));
}

} // namespace troupe
