#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace troupe::testing {

/// A web server on loopback that keeps the bodies that it takes.
class web_sink {
public:
  web_sink();
  web_sink(const web_sink&) = delete;
  web_sink& operator=(const web_sink&) = delete;
  ~web_sink();

  std::string url() const;
  /// Only the bodies that get a 200 are kept.
  void answer_with(int status, std::string body = {});
  std::vector<std::string> bodies() const;
  /// Counts those that were turned away too.
  std::size_t requests() const;

private:
  struct state;
  std::unique_ptr<state> state_;
};

using http_headers = std::multimap<std::string, std::string>;

/// Both give the status, a space and the body.
std::string get_from(std::uint16_t port, const std::string& path, const http_headers& headers = {});
std::string post_to(std::uint16_t port, const std::string& path, const std::string& body,
                    const http_headers& headers = {});

} // namespace troupe::testing
