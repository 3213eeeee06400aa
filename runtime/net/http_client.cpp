#include "runtime/net/http_client.hpp"

#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <curl/curl.h>

namespace troupe {
namespace {

constexpr std::size_t most_threads = 16;

std::size_t take_body(char* bytes, std::size_t /*one*/, std::size_t size, void* body) {
  std::string& whole = *static_cast<std::string*>(body);
  return whole.append(bytes, size).size() > limits::request_bytes ? 0 : size;
}

int is_stopping(void* stop, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const std::stop_token*>(stop)->stop_requested() ? 1 : 0;
}

} // namespace

answer http_post(const http_target& to, std::string_view content_type, std::string_view body,
                 const std::stop_token& stop) {
  thread_local const std::unique_ptr<CURL, void (*)(CURL*)> handle{curl_easy_init(), curl_easy_cleanup};
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers{curl_slist_append(nullptr, "Expect:"),
                                                             curl_slist_free_all};
  if (std::none_of(to.headers.begin(), to.headers.end(),
                   [](const std::string& each) { return lower_case(each).starts_with("content-type:"); }))
    curl_slist_append(headers.get(), fmt::format("Content-Type: {}", content_type).c_str());
  for (const std::string& each : to.headers)
    curl_slist_append(headers.get(), each.c_str());
  std::string response;
  const auto set = [](CURLoption option, auto setting) { curl_easy_setopt(handle.get(), option, setting); };
  set(CURLOPT_URL, to.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_USERAGENT, "troupe/" TROUPE_VERSION);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(std::max(to.timeout, 1ms).count()));
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDS, body.data());
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  set(CURLOPT_WRITEFUNCTION, take_body);
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_XFERINFOFUNCTION, is_stopping);
  set(CURLOPT_XFERINFODATA, &stop);
  set(CURLOPT_NOPROGRESS, 0L);
  // No message holds the URL, which may have a secret in it.
  if (const CURLcode outcome = curl_easy_perform(handle.get()); outcome != CURLE_OK)
    return error{error_code::unavailable,
                 outcome == CURLE_WRITE_ERROR ? "its answer is larger than 16 MiB" : curl_easy_strerror(outcome)};
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status < 200 || status > 299)
    return error{error_code::unavailable, fmt::format("it answered with status {}", status)};
  return response;
}

void http_pool::post(http_target to, std::string json, reply done) {
  const std::lock_guard lock{mutex_};
  if (is_stopped_)
    return;
  const instant deadline = read_steady_clock() + to.timeout;
  jobs_.push_back({std::move(to), std::move(json), deadline, std::move(done)});
  if (jobs_.size() > idle_ && threads_.size() < most_threads)
    threads_.emplace_back([this](const std::stop_token& stop) { work(stop); });
  changed_.notify_one();
}

void http_pool::stop() {
  std::unique_lock lock{mutex_};
  is_stopped_ = true;
  const std::deque<job> unstarted = std::exchange(jobs_, {});
  std::vector<std::jthread> ending = std::exchange(threads_, {});
  lock.unlock();
  for (std::jthread& each : ending)
    each.request_stop();
}

void http_pool::work(const std::stop_token& stop) {
  for (std::unique_lock lock{mutex_};; lock.lock()) {
    ++idle_;
    if (!changed_.wait(lock, stop, [&] { return !jobs_.empty(); }))
      return;
    --idle_;
    job next = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    next.to.timeout = std::chrono::ceil<duration>(next.deadline - read_steady_clock());
    next.done(next.to.timeout > 0ms ? http_post(next.to, "application/json", next.json, stop)
                                    : answer{error{error_code::unavailable, "too many calls were under way"}});
  }
}

void http_pools::post(http_target to, std::string json, reply done) {
  std::unique_lock lock{mutex_};
  if (is_stopped_)
    return;
  http_pool& own = pools_[to.url];
  lock.unlock();
  own.post(std::move(to), std::move(json), std::move(done));
}

void http_pools::stop() {
  if (const std::lock_guard lock{mutex_}; std::exchange(is_stopped_, true))
    return;
  for (auto& each : pools_)
    each.second.stop();
}

} // namespace troupe
