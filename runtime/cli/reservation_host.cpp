#include "runtime/cli/reservation_host.hpp"

#include "schemas/hash.hpp"
#include "schemas/text.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

namespace troupe {
namespace {

constexpr std::size_t most_entries = 9;
constexpr std::size_t most_records = 1'000'000;

std::string show(const reservation_host::work_area& booking) {
  std::vector<std::string> parts = booking.names;
  for (const auto& each : booking.segments)
    parts.push_back(fmt::format("{} {} HK{}", each.flight, each.cabin, each.seats));
  if (!booking.contact.empty())
    parts.push_back("CT " + booking.contact);
  return fmt::format("{}", fmt::join(parts, " | "));
}

} // namespace

bool reservation_host::exceeds_quota(terminal& sender, instant now) const {
  while (!sender.arrivals.empty() && sender.arrivals.front() + 1s <= now)
    sender.arrivals.pop_front();
  if (per_second_ > 0 && !sender.disabled)
    sender.arrivals.push_back(now);
  sender.disabled = sender.disabled || std::ssize(sender.arrivals) > per_second_;
  return sender.disabled;
}

std::string reservation_host::respond(link& from, std::string_view line, instant now) {
  line = trim(line);
  const std::string upper = upper_case(line);
  static const RE2 sign_in{R"((?i)SI +(\S+) +(.*))"};
  if (std::string name, password; RE2::FullMatch(line, sign_in, &name, &password)) {
    if (password != password_ || terminals_.size() >= most_records)
      return "BAD PASSWORD";
    from.terminal = name;
    from.sign_in = terminals_[name].sign_in = ++sign_ins_;
  }
  const auto sender = terminals_.find(from.terminal);
  if (sender == terminals_.end() || sender->second.sign_in != from.sign_in)
    return "ERR SIGN IN FIRST";
  if (exceeds_quota(sender->second, now))
    return "ERR TERMINAL DISABLED: QUOTA EXCEEDED";
  const std::size_t verb_size = std::min<std::size_t>(upper.starts_with('@') ? 1 : 2, upper.size());
  return carry_out(from, upper.substr(0, verb_size), std::string{trim(std::string_view{upper}.substr(verb_size))});
}

std::string reservation_host::carry_out(link& from, std::string_view verb, const std::string& rest) {
  work_area& booking = from.booking;
  if (verb == "SI" || verb == "DA")
    return fmt::format("OK {} SIGNED IN", from.terminal);
  if (verb == "AV")
    return availability(from, rest);
  if (verb == "SD")
    return sell(from, rest);
  if (verb == "NM" && !rest.empty() && booking.names.size() < most_entries) {
    booking.names.push_back(rest);
    return "OK " + show(booking);
  }
  if (verb == "CT" && !rest.empty()) {
    booking.contact = rest;
    return "OK " + show(booking);
  }
  if (verb == "@")
    return commit(from);
  if (verb == "IG")
    return ignore(from);
  if (verb == "RT" && rest.empty())
    return show(booking).empty() ? "ERR NO BOOKING IN THE WORK AREA" : "OK " + show(booking);
  if (verb == "RT")
    return bookings_.contains(rest) ? fmt::format("OK {} | {}", rest, bookings_[rest]) : "ERR NO SUCH BOOKING";
  if (verb != "SO")
    return "ERR FORMAT: USE AV, SD, NM, CT, @, IG, RT, DA OR SO";
  ignore(from);
  from = {};
  return "OK SIGNED OUT";
}

int reservation_host::seats_left(const std::string& flight, char cabin) const {
  const auto capacity = static_cast<int>(cabin == 'Y' ? 120 + hash_of(flight) % 60 : 2 + hash_of(flight, 1) % 7);
  const auto sold = sold_.find({flight, cabin});
  return capacity - (sold == sold_.end() ? 0 : sold->second);
}

std::string reservation_host::availability(link& from, const std::string& rest) {
  static const RE2 form{R"(([A-Z]{6})[ /]*([0-3]\d[A-Z]{3}))"};
  std::string route;
  std::string date;
  if (!RE2::FullMatch(rest, form, &route, &date))
    return "ERR FORMAT: AV PEKSHA 15MAR";
  from.display.clear();
  std::vector<std::string> lines;
  for (std::uint64_t line = 1; line <= 3; ++line) {
    const std::uint64_t seed = hash_of(route, line);
    const std::string& flight = from.display.emplace_back(
        fmt::format("ZZ{} {} {} {:02}{:02}", 1000 + seed % 9000, date, route, 3 + 5 * line, seed % 12 * 5));
    lines.push_back(fmt::format("{} {} C{} Y{}", line, flight, std::min(seats_left(flight, 'C'), 9),
                                std::min(seats_left(flight, 'Y'), 9)));
  }
  return fmt::format("OK {}", fmt::join(lines, " | "));
}

std::string reservation_host::sell(link& from, const std::string& rest) {
  static const RE2 form{R"((\d)([CY])/?([1-9]))"};
  std::size_t line = 0;
  segment wanted{};
  if (!RE2::FullMatch(rest, form, &line, &wanted.cabin, &wanted.seats) || from.booking.segments.size() >= most_entries)
    return "ERR FORMAT: SD 1Y2 SELLS FROM LINE 1, CABIN Y, 2 SEATS";
  if (line == 0 || line > from.display.size())
    return "ERR NO SUCH LINE: AV FIRST";
  wanted.flight = from.display[line - 1];
  if (seats_left(wanted.flight, wanted.cabin) < wanted.seats || sold_.size() >= most_records)
    return "ERR NO SEATS";
  sold_[{wanted.flight, wanted.cabin}] += wanted.seats;
  from.booking.segments.push_back(wanted);
  return "OK " + show(from.booking);
}

std::string reservation_host::commit(link& from) {
  if (from.booking.segments.empty())
    return "ERR NO SEGMENT";
  for (const segment& each : from.booking.segments)
    if (each.seats != std::ssize(from.booking.names))
      return "ERR NAMES DO NOT MATCH SEATS";
  if (bookings_.size() >= most_records)
    return "ERR HOST IS FULL";
  // The multiplier is odd, so no two bookings get the same six letters.
  std::string locator;
  for (std::uint64_t code = (bookings_.size() + 1) * 0x2545f491; locator.size() < 6; code >>= 5U)
    locator += "ABCDEFGHJKLMNPQRSTUVWXYZ23456789"[code % 32];
  bookings_[locator] = show(std::exchange(from.booking, {}));
  return fmt::format("OK {} | {}", locator, bookings_[locator]);
}

std::string reservation_host::ignore(link& from) {
  for (const segment& each : std::exchange(from.booking, {}).segments)
    sold_[{each.flight, each.cabin}] -= each.seats;
  from.display.clear();
  return "OK IGNORED";
}

} // namespace troupe
