#include "runtime/cli/line_server.hpp"

#include "runtime/cli/reservation_host.hpp"
#include "runtime/cli/signals.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/observe/log.hpp"

namespace troupe {
namespace {

class line_connection final : public stream_handler {
public:
  explicit line_connection(line_handler handle) : handle_{std::move(handle)} {}

  void on_open(std::shared_ptr<stream> opened) override { stream_ = std::move(opened); }
  bool wants_input() const override { return stream_->unsent() < mib; }
  void on_end(bool /*all_read*/) override { stream_->finish(); }
  void on_close(const std::string& /*reason*/) override {}

  std::size_t on_data(std::string_view bytes) override {
    const std::size_t end = bytes.find('\n');
    if (end == std::string_view::npos && bytes.size() > 2 * limits::host_line_bytes)
      stream_->finish();
    if (end == std::string_view::npos)
      return 0;
    handle_(bytes.substr(0, end > 0 && bytes[end - 1] == '\r' ? end - 1 : end), *stream_);
    return end + 1;
  }

private:
  line_handler handle_;
  std::shared_ptr<stream> stream_;
};

} // namespace

line_server::line_server(const endpoint& where, std::function<line_handler()> make)
    : address_{network_.listen(where, [make = std::move(make)] { return std::make_shared<line_connection>(make()); })} {
}

std::function<line_handler()> simulate_host(std::string password, int per_second) {
  return [host = std::make_shared<reservation_host>(std::move(password), per_second)]() -> line_handler {
    const std::shared_ptr<reservation_host::link> link{new reservation_host::link{},
                                                       [host](reservation_host::link* ended) {
                                                         host->hang_up(*ended);
                                                         delete ended;
                                                       }};
    return [host, link](std::string_view line, stream& connection) {
      connection.write({host->respond(*link, line, read_steady_clock()), "\r\n"});
    };
  };
}

exit_status run_host(const host_options& options) {
  hold_stop_signals();
  const line_server server{read_argument("--listen", [&] { return endpoint::parse(options.address); }),
                           simulate_host(options.password, options.per_second)};
  log_info(fmt::format("the simulated host listens on {}", server.address().text()));
  wait_for_stop_signal();
  return exit_status::done;
}

} // namespace troupe
