#include "bench/suites.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <exception>
#include <functional>
#include <map>
#include <string>

int main(int count, char** arguments) try {
  using namespace troupe::bench;
  bool met = true;
  const std::map<std::string, std::function<void()>> suites{
      {"ingest", [&] { met = compare_ingest(1) && met; }},
      {"small", [&] { met = compare_requests(50'000, 2000) && met; }},
      {"medium", [&] { met = compare_requests(1'000'000, 100'000) && met; }},
      {"large", [&] { met = compare_requests(5'000'000, 1'000'000) && met; }},
      {"steady", [&] { met = time_steady_load() && met; }},
      {"cluster", [&] { met = compare_ingest(3) && met; }},
      {"many-users", [&] { met = time_many_users() && met; }},
      {"large-user", [&] { met = time_one_large_user() && met; }},
      {"many-features", [&] { met = time_many_features() && met; }},
      {"kills", [&] { met = time_failovers(false) && met; }},
      {"partitions", [&] { met = time_failovers(true) && met; }},
      {"saturation", [&] { met = saturate() && met; }},
      {"import", [] { time_import(1000), time_import(2'000'000), time_reads_under_load(); }},
      {"large-import", [&] { met = time_import(10'000'000) && met; }},
      {"rewards", [&] { met = time_rewards() && met; }},
      {"overload", [&] { met = time_overload() && met; }},
      {"soak", [&] { met = soak() && met; }},
      {"queries", [&] { met = time_queries(10'000'000, 1'000'000, false) && met; }},
      {"small-queries", [] { time_queries(1'000'000, 20'000, true); }},
      {"intent", measure_intent},
      {"doors", time_doors},
      {"conversations", [&] { met = time_conversations() && met; }},
      {"terminals", [&] { met = time_terminals() && met; }}};
  std::vector<std::string> chosen{arguments + 1, arguments + count};
  if (chosen.empty())
    chosen = {"ingest", "medium", "steady", "cluster", "many-users", "large-user", "many-features"};
  if (!std::ranges::all_of(chosen, [&](const std::string& name) { return suites.contains(name); })) {
    fmt::print(stderr, "usage: ./dev bench [SUITE...], of:");
    for (const auto& each : suites)
      fmt::print(stderr, " {}", each.first);
    fmt::print(stderr, "\n");
    return 2;
  }
  for (const std::string& name : chosen) {
    suites.at(name)();
    std::fflush(stdout);
  }
  return met ? 0 : 1;
} catch (const std::exception& problem) {
  std::fprintf(stderr, "bench: %s\n", problem.what());
  return 1;
}
