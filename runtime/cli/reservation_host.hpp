#pragma once

#include "schemas/clock.hpp"

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace troupe {

/// A small airline reservation system, one line out for each line in. Flights are made up from
/// the route and the date. docs/terminals.md lists the commands.
class reservation_host {
public:
  struct segment {
    std::string flight; ///< With its date and route.
    char cabin;
    int seats;
  };
  /// A booking in the making. Its seats are held until it is committed or ignored.
  struct work_area {
    std::vector<segment> segments;
    std::vector<std::string> names;
    std::string contact;
  };
  /// What the host remembers of one connection.
  struct link {
    std::string terminal;
    std::uint64_t sign_in = 0;
    std::vector<std::string> display;
    work_area booking;
  };

  reservation_host(std::string password, int per_second) : password_{std::move(password)}, per_second_{per_second} {}

  std::string respond(link& from, std::string_view line, instant now);
  void hang_up(link& from) { ignore(from); }

private:
  struct terminal {
    std::uint64_t sign_in = 0; ///< Only the newest link is served.
    std::deque<instant> arrivals;
    bool disabled = false;
  };

  bool exceeds_quota(terminal& sender, instant now) const;
  std::string carry_out(link& from, std::string_view verb, const std::string& rest);
  int seats_left(const std::string& flight, char cabin) const;
  std::string availability(link& from, const std::string& rest);
  std::string sell(link& from, const std::string& rest);
  std::string commit(link& from);
  std::string ignore(link& from);

  std::string password_;
  int per_second_;
  std::uint64_t sign_ins_ = 0;
  std::map<std::string, terminal> terminals_;
  std::map<std::pair<std::string, char>, int> sold_;
  std::map<std::string, std::string> bookings_;
};

} // namespace troupe
