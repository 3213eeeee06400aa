#include "schemas/calendar.hpp"

#include "schemas/error.hpp"
#include "schemas/text.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace troupe {
namespace {

constexpr absl::CivilDay first_day{1970, 1, 1};
constexpr absl::CivilMonth first_month{1970, 1};

absl::Time to_absl(moment time) { return absl::FromUnixMillis(time.time_since_epoch().count()); }
moment from_absl(absl::Time time) { return moment{duration{absl::ToUnixMillis(time)}}; }

/// Each read of a feature asks about the same few days, and a zone's rules are slow to apply.
template <class Answer, class Work>
Answer remembered(absl::TimeZone zone, std::int64_t question, Work work) {
  struct entry {
    absl::TimeZone zone;
    std::optional<std::int64_t> question;
    Answer answer{};
  };
  thread_local std::array<entry, 64> recent;
  entry& held = recent.at(static_cast<std::uint64_t>(question) % recent.size());
  if (held.question != question || held.zone != zone)
    held = {zone, question, work()};
  return held.answer;
}

moment from_count(number count) {
  constexpr number start_of_1990 = 631'152'000;
  constexpr number start_of_2100 = 4'102'444'800;
  for (const number per_second : {1e0L, 1e3L, 1e6L, 1e9L}) {
    if (!(count >= start_of_1990 * per_second && count < start_of_2100 * per_second))
      continue;
    // A fraction of a second in a double can fall just short of the millisecond that was meant.
    const number slack = per_second == 1 ? 0.0005L : 0;
    const number milliseconds = per_second == 1 ? count * 1000 : count / (per_second / 1000);
    return moment{duration{static_cast<std::int64_t>(milliseconds + slack)}};
  }
  refuse("{} is not a count of s, ms, µs or ns that falls between 1990 and 2100", static_cast<double>(count));
}

moment from_timestamp(std::string_view body) {
  using detail::big_endian;
  std::int64_t seconds = 0;
  std::uint64_t nanoseconds = 0;
  if (body.size() == 4) {
    seconds = static_cast<std::int64_t>(big_endian<std::uint32_t>(body.data()));
  } else if (body.size() == 8) {
    const std::uint64_t bits = big_endian<std::uint64_t>(body.data());
    nanoseconds = bits >> 34U;
    seconds = static_cast<std::int64_t>(bits - (nanoseconds << 34U));
  } else if (body.size() == 12) {
    nanoseconds = big_endian<std::uint32_t>(body.data());
    seconds = static_cast<std::int64_t>(big_endian<std::int64_t>(body.data() + 4));
  } else {
    refuse("a MessagePack timestamp has 4, 8 or 12 bytes, not {}", body.size());
  }
  constexpr std::int64_t year_10000 = 253'402'300'800;
  if (nanoseconds >= 1'000'000'000 || seconds >= year_10000 || seconds <= -year_10000)
    refuse("the MessagePack timestamp is out of range");
  return moment{std::chrono::seconds{seconds} + duration{nanoseconds / 1'000'000}};
}

/// Rewrites the usual spellings of a year-first time into the one that `iso_formats` expect.
std::string as_iso(std::string_view text) {
  if (text.ends_with("UTC") || text.ends_with("GMT"))
    return as_iso(text.substr(0, text.size() - 3)) + 'Z';
  std::string iso{text};
  const std::size_t date_end = std::min(iso.find_first_of("Tt "), iso.size());
  for (std::size_t at = 0; at < iso.size(); ++at) {
    if (at < date_end && (iso[at] == '/' || iso[at] == '.'))
      iso[at] = '-';
    else if (at == date_end)
      iso[at] = ' ';
    else if (iso[at] == ',')
      iso[at] = '.';
  }
  return iso;
}

/// Takes a Z, or such as +08:00, off the end.
std::optional<duration> take_offset(std::string_view& text) {
  if (text.ends_with('Z')) {
    text.remove_suffix(1);
    return 0ms;
  }
  const std::string_view end = text.substr(text.size() - std::min<std::size_t>(text.size(), 6));
  const auto digit = [&](std::size_t at, char most) { return end[at] >= '0' && end[at] <= most; };
  if (end.size() < 6 || (end[0] != '+' && end[0] != '-') || !digit(1, '1') || !digit(2, '9') || end[3] != ':' ||
      !digit(4, '5') || !digit(5, '9'))
    return std::nullopt;
  text.remove_suffix(6);
  return (end[0] == '-' ? -1 : 1) *
         (10h * (end[1] - '0') + 1h * (end[2] - '0') + 10min * (end[4] - '0') + 1min * (end[5] - '0'));
}

/// Reads 2026-12-30T09:15:00, with a fraction and a Z or an offset if it has them: what nearly every log holds.
std::optional<moment> read_plain_iso(std::string_view text, const absl::TimeZone& zone) {
  constexpr std::string_view shape = "0000-00-00T00:00:00";
  std::array<int, 6> parts{};
  std::size_t part = 0;
  for (std::size_t at = 0; at < shape.size(); ++at) {
    const char letter = at < text.size() ? text[at] : '?';
    if (shape[at] == '0' && letter >= '0' && letter <= '9')
      parts.at(part) = 10 * parts.at(part) + (letter - '0');
    else if (shape[at] != '0' && (letter == shape[at] || (shape[at] == 'T' && letter == ' ')))
      ++part;
    else
      return std::nullopt;
  }
  std::string_view fraction = text.substr(shape.size());
  const auto offset = take_offset(fraction);
  const absl::CivilSecond civil{parts[0], parts[1], parts[2], parts[3], parts[4], parts[5]};
  if (civil.month() != parts[1] || civil.day() != parts[2] || civil.hour() != parts[3] || civil.minute() != parts[4] ||
      (!fraction.empty() && (fraction[0] != '.' || fraction.size() == 1 ||
                             fraction.find_first_not_of("0123456789", 1) != std::string_view::npos)))
    return std::nullopt;
  int milliseconds = 0;
  for (std::size_t at = 1; at <= 3; ++at)
    milliseconds = 10 * milliseconds + (at < fraction.size() ? fraction[at] - '0' : 0);
  const moment whole = offset ? moment{std::chrono::seconds{civil - absl::CivilSecond{1970}}} - *offset
                              : from_absl(absl::FromCivil(civil, zone));
  return whole + duration{milliseconds};
}

/// Times that name their month, as web servers and mail write them.
const std::array<std::string, 4> worded_formats{"%d/%b/%E4Y:%H:%M:%S %z", "%a, %d %b %E4Y %H:%M:%S %z",
                                                "%d %b %E4Y %H:%M:%S", "%d-%b-%E4Y %H:%M:%S"};

const std::array<std::string, 9> iso_formats{"%E4Y-%m-%d %H:%M:%E*S",
                                             "%E4Y-%m-%d %H:%M:%E*S %Ez",
                                             "%E4Y-%m-%d %H:%M",
                                             "%E4Y-%m-%d %H:%M %Ez",
                                             "%E4Y-%m-%d",
                                             "%E4Y%m%d %H%M%E*S",
                                             "%E4Y%m%d %H%M%E*S %Ez",
                                             "%E4Y-%m-%d %I:%M:%E*S %p",
                                             "%E4Y-%m-%d %I:%M %p"};

struct unit {
  std::string_view name;
  duration length;
};
constexpr std::array units{unit{"d", 24h},  unit{"h", 1h}, unit{"m", 1min}, unit{"s", 1s},
                           unit{"ms", 1ms}, unit{"", 1ms}, unit{"w", 168h}};

} // namespace

std::optional<calendar> calendar::named(std::string_view zone) {
  calendar found;
  const bool is_path = zone.starts_with('/') || zone.find_first_of(".:") != std::string_view::npos;
  if (is_path || zone == "localtime" || !absl::LoadTimeZone(std::string{zone}, &found.zone_))
    return std::nullopt;
  return found;
}

day calendar::day_of(moment time) const {
  // A zone's offsets are whole seconds.
  const std::int64_t second = std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
  return remembered<day>(zone_, second, [&] { return day{absl::ToCivilDay(to_absl(time), zone_) - first_day}; });
}

month calendar::month_of(moment time) const { return month{absl::ToCivilMonth(to_absl(time), zone_) - first_month}; }

moment calendar::start_of(day date) const {
  const auto number = static_cast<std::int64_t>(date);
  return remembered<moment>(zone_, number, [&] { return from_absl(absl::FromCivil(first_day + number, zone_)); });
}

moment calendar::start_of(month date) const {
  return from_absl(absl::FromCivil(first_month + static_cast<std::int64_t>(date), zone_));
}

moment calendar::parse(std::string_view text, const std::string& format) const {
  text = trim(text);
  absl::Time parsed;
  const auto matches = [&](const std::string& pattern, const std::string& written) {
    return absl::ParseTime(pattern, written, zone_, &parsed, nullptr) && parsed != absl::InfiniteFuture() &&
           parsed != absl::InfinitePast();
  };
  if (!format.empty()) {
    if (!matches(format, std::string{text}))
      refuse("{} does not fit the time_format {}", in_quotes(text), in_quotes(format));
    return from_absl(parsed);
  }
  if (const auto plain = read_plain_iso(text, zone_))
    return *plain;
  if (number count = 0; text.find_first_not_of("0123456789.") == std::string_view::npos &&
                        std::count(text.begin(), text.end(), '.') < 2 && !text.empty()) {
    std::uint64_t whole = 0;
    const bool is_whole = std::from_chars(text.begin(), text.end(), whole).ptr == text.end();
    count = is_whole ? static_cast<number>(whole) : std::strtold(std::string{text}.c_str(), nullptr);
    return from_count(count);
  }
  const std::string iso = as_iso(text);
  for (const std::string& pattern : iso_formats)
    if (matches(pattern, iso))
      return from_absl(parsed);
  for (const std::string& pattern : worded_formats)
    if (matches(pattern,
                text.ends_with(" GMT") ? fmt::format("{}+0000", text.substr(0, text.size() - 3)) : std::string{text}))
      return from_absl(parsed);
  if (iso.find('-') <= 2 && absl::ascii_isdigit(static_cast<unsigned char>(iso[0])))
    refuse("{} does not say which is the day and which the month: put the year first or, for a file, "
           "set parse.time_format, such as \"%d/%m/%Y %H:%M\"",
           in_quotes(text));
  refuse("{} is not a time: write ISO 8601, such as 2026-12-30T09:15:00Z, or a count since 1970, or, "
         "for a file, set parse.time_format",
         in_quotes(text));
}

moment calendar::read(value time) const {
  if (time.is_number())
    return from_count(time.number());
  if (time.is_string())
    return parse(time.text());
  if (time.kind() == type::extension && time.extension_type() == -1)
    return from_timestamp(time.text());
  refuse("expected a time, not {}", describe_type(time));
}

int calendar::hour_of(moment time) const { return absl::ToCivilHour(to_absl(time), zone_).hour(); }

std::string calendar::format(moment time) const {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E*S%Ez", to_absl(time), zone_);
}

std::optional<duration> parse_duration(std::string_view text) {
  double count = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), count);
  if (failure != std::errc{})
    return std::nullopt;
  constexpr duration century = 24h * 36'525;
  for (const unit& candidate : units) {
    const double milliseconds = count * static_cast<double>(candidate.length.count());
    if (candidate.name == trim({end, text.end()}) && milliseconds >= 0 &&
        milliseconds <= static_cast<double>(century.count()))
      return duration{std::llround(milliseconds)};
  }
  return std::nullopt;
}

std::string format_duration(duration length) {
  const auto* fitting =
      std::find_if(units.begin(), units.end(), [&](const unit& candidate) { return length % candidate.length == 0ms; });
  return length == 0ms ? "0s" : fmt::format("{}{}", length / fitting->length, fitting->name);
}

} // namespace troupe
