#include "runtime/cli/reservation_host.hpp"
#include "tests/check.hpp"

namespace troupe::testing {
namespace {

TEST_CASE("the simulated host sells, names, commits, ignores and retrieves") {
  reservation_host host{"sesame", 0};
  reservation_host::link link;
  const auto say = [&](std::string_view line) { return host.respond(link, line, {}); };
  CHECK(say("AV PEKSHA 15MAR") == "ERR SIGN IN FIRST");
  CHECK(say("SI T1 wrong") == "BAD PASSWORD");
  CHECK(say("SI T1 sesame") == "OK T1 SIGNED IN");
  const std::string before = say("av peksha 15mar");
  CHECK_CONTAINS(say("SD 1C2"), "C HK2");
  CHECK(say("AV PEKSHA 15MAR") != before);
  CHECK(say("@") == "ERR NAMES DO NOT MATCH SEATS");
  say("IG");
  CHECK(say("AV PEKSHA 15MAR") == before);
  say("SD 2Y1");
  say("NM TEST/ONE");
  const std::string booking = say("@");
  CHECK_CONTAINS(booking, "TEST/ONE");
  CHECK(say("RT") == "ERR NO BOOKING IN THE WORK AREA");
  CHECK(say("RT " + booking.substr(3, 6)) == booking);
}

TEST_CASE("the simulated host disables a terminal that exceeds its quota, for good") {
  reservation_host host{"sesame", 2};
  reservation_host::link link;
  host.respond(link, "SI T1 sesame", instant{0ms});
  CHECK(host.respond(link, "IG", instant{500ms}) == "OK IGNORED");
  CHECK(host.respond(link, "IG", instant{1000ms}) == "OK IGNORED");
  CHECK_CONTAINS(host.respond(link, "IG", instant{1499ms}), "DISABLED");
  CHECK_CONTAINS(host.respond(link, "SI T1 sesame", instant{1h}), "DISABLED");
  CHECK(host.respond(link, "SI T2 sesame", instant{1h}) == "OK T2 SIGNED IN");
}

} // namespace
} // namespace troupe::testing
