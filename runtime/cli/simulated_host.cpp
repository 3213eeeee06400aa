#include "runtime/cli/simulated_host.hpp"

#include "runtime/cli/reservation_host.hpp"
#include "runtime/cli/signals.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/observe/log.hpp"

#include <absl/strings/str_replace.h>

namespace troupe {
namespace {

std::shared_ptr<reservation_host::link> open_link(const std::shared_ptr<reservation_host>& host) {
  return {new reservation_host::link{}, [host](reservation_host::link* ended) {
            host->hang_up(*ended);
            delete ended;
          }};
}

/// What the links of one simulated eTerm host share.
struct eterm_office {
  host_options options;
  std::shared_ptr<reservation_host> bookings;
  std::map<std::string, stream*> logins = {}; ///< By account.
};

/// One link to the reservation system, with eTerm's logins, screens and wording.
class eterm_desk {
public:
  explicit eterm_desk(std::shared_ptr<eterm_office> office)
      : office_{std::move(office)}, link_{open_link(office_->bookings)} {}
  eterm_desk(const eterm_desk&) = delete;
  eterm_desk& operator=(const eterm_desk&) = delete;
  ~eterm_desk() {
    std::erase_if(office_->logins, [&](const auto& each) { return each.second == connection_; });
  }

  void take(std::string_view command, stream& connection) {
    connection_ = &connection;
    if (!command.starts_with(eterm_login))
      return connection.write({eterm_reply(respond(upper_case(command)))});
    const std::string refusal = log_in(command.substr(eterm_login.size()));
    connection.write({eterm_login_reply(refusal)});
    if (!refusal.empty())
      connection.finish();
  }

private:
  static constexpr int fare_pages = 3;

  std::string log_in(std::string_view credentials) {
    const std::string account{credentials.substr(0, credentials.find(' '))};
    const auto earlier = office_->logins.find(account);
    if (credentials.substr(account.size() + 1) != office_->options.password)
      return "10001: 账号或口令有误";
    if (earlier != office_->logins.end() && office_->options.second_login == "refuse")
      return "10002: 该账号已经登录";
    if (earlier != office_->logins.end())
      earlier->second->abort();
    office_->logins[account] = connection_;
    ask(fmt::format("SI {}", credentials));
    is_signed_in_ = office_->options.sign_in.empty();
    return {};
  }

  std::string ask(std::string_view line) { return office_->bookings->respond(*link_, line, read_steady_clock()); }

  std::string respond(const std::string& command) {
    const bool has_booking = !link_->booking.segments.empty() || !link_->booking.names.empty();
    const bool is_own = command.starts_with("SI") || command == "SO" || command == "PN" || command.starts_with("FD") ||
                        command.starts_with("WF") || !is_signed_in_;
    // Every command counts against the quota.
    const std::string reply = ask(is_own ? "DA" : command == "\\" ? "@" : command);
    if (reply.starts_with("ERR TERMINAL"))
      return "TERMINAL DISABLED: QUOTA EXCEEDED";
    if (is_own)
      return respond_at_desk(command, has_booking);
    page_ = 0;
    if (command == "IG")
      return has_booking ? "PNR IGNORED" : "NO PNR";
    if (reply.starts_with("OK "))
      return absl::StrReplaceAll(reply.substr(3), {{" | ", "\n"}});
    return reply.starts_with("ERR FORMAT")       ? "FORMAT"
           : reply.starts_with("ERR NAMES")      ? "NAMES"
           : reply.starts_with("ERR NO BOOKING") ? "NO PNR"
                                                 : "UNABLE";
  }

  std::string respond_at_desk(const std::string& command, bool has_booking) {
    if (command.starts_with("SI")) {
      is_signed_in_ = office_->options.sign_in.empty() ||
                      command.substr(std::min<std::size_t>(3, command.size())) == upper_case(office_->options.sign_in);
      return is_signed_in_ ? fmt::format("{} SIGNED IN A", link_->terminal) : "PROT SET";
    }
    if (!is_signed_in_)
      return "PLEASE SIGN IN FIRST";
    if (command == "SO") {
      is_signed_in_ = has_booking;
      return has_booking ? "PENDING" : fmt::format("{} SIGNED OUT A", link_->terminal);
    }
    if (command.starts_with("WF"))
      return "天气预报\n今天 晴\n明天 多云";
    page_ = command != "PN" ? 1 : page_ % fare_pages == 0 ? 0 : page_ + 1;
    return page_ == 0 ? "NO DISPLAY" : fare_page();
  }

  std::string fare_page() const {
    constexpr int lines = 4;
    std::vector<std::string> rows;
    for (int line = 0; line < lines; ++line) {
      const int number = (page_ - 1) * lines + line + 1;
      const std::string row =
          fmt::format("{:02} ZZ/{} {:>7}.00 CNY", number, static_cast<char>('A' + number), 2000 - 100 * number);
      const char mark = line == 0 && page_ > 1 ? '-' : line == lines - 1 && page_ < fare_pages ? '+' : ' ';
      rows.push_back(mark == ' ' ? row : fmt::format("{:79}{}", row, mark));
    }
    return fmt::format("{}", fmt::join(rows, "\n"));
  }

  std::shared_ptr<eterm_office> office_;
  std::shared_ptr<reservation_host::link> link_;
  stream* connection_ = nullptr;
  bool is_signed_in_ = false;
  int page_ = 0; ///< Of the fares on display.
};

} // namespace

std::function<host_handler()> simulate_host(std::string password, int per_second) {
  return [host = std::make_shared<reservation_host>(std::move(password), per_second)]() -> host_handler {
    return [host, link = open_link(host)](std::string_view line, stream& connection) {
      connection.write({host->respond(*link, line, read_steady_clock()), "\r\n"});
    };
  };
}

std::function<host_handler()> simulate_eterm_host(const host_options& options) {
  const auto office =
      std::make_shared<eterm_office>(options, std::make_shared<reservation_host>(options.password, options.per_second));
  return [office]() -> host_handler {
    return [desk = std::make_shared<eterm_desk>(office)](std::string_view command, stream& connection) {
      desk->take(command, connection);
    };
  };
}

exit_status run_host(const host_options& options) {
  const bool is_eterm = options.driver == "eterm";
  if (!is_eterm && (!options.sign_in.empty() || options.second_login != host_options{}.second_login))
    throw bad_usage{"--sign-in and --second-login need --driver eterm"};
  hold_stop_signals();
  const host_server server{read_argument("--listen", [&] { return endpoint::parse(options.address); }),
                           is_eterm ? simulate_eterm_host(options)
                                    : simulate_host(options.password, options.per_second),
                           is_eterm ? host_protocol::eterm : host_protocol::line};
  log_info(fmt::format("the simulated {} host listens on {}", options.driver, server.address().text()));
  wait_for_stop_signal();
  return exit_status::done;
}

} // namespace troupe
