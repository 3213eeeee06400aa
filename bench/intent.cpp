#include "bench/client_of.hpp"
#include "bench/suites.hpp"
#include "schemas/packer.hpp"
#include "tests/support/test_node.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

namespace troupe::bench {
namespace {

struct rating {
  auto operator<=>(const rating&) const = default;

  std::int64_t time;
  std::string id;
  std::set<std::string> genres;
};

/// Oldest first.
std::vector<rating> ratings_of(cluster_client& client, const std::string& user) {
  const std::string page = client.call("profile.events", pack_map("user", user, "limit", 10'000));
  std::vector<rating> all;
  for (const value event : value{page}["events"].items()) {
    rating& added = all.emplace_back(rating{event["time"].integer(), std::string{event["id"].text()}, {}});
    for (const value genre : event["attrs"]["genres"].each())
      added.genres.emplace(genre.text());
  }
  std::ranges::sort(all);
  return all;
}

/// Hits and trials for each way to guess.
class scoreboard {
public:
  scoreboard(cluster_client& client, std::vector<std::string> by_popularity)
      : client_{client}, by_popularity_{std::move(by_popularity)} {}

  void guess(const std::string& user, const rating& last, const rating& next) {
    const auto first_guess = [&](const std::string& fields) {
      return testing::part_of(value{client_.call("profile.intent", fields).c_str()}, "guesses.0.value");
    };
    const auto count = [&](const std::string& way, const std::string& genre) {
      hits_[way] += next.genres.contains(genre) ? 1 : 0;
    };
    count("intent", first_guess(pack_map("user", user, "of", "genres", "at", next.time - 1)));
    count("the user's most rated",
          first_guess(pack_map("user", user, "of", "genres", "at", next.time - 1, "prior", 1'000'000)));
    count("most popular", by_popularity_.front());
    const auto likeliest =
        std::ranges::find_if(by_popularity_, [&](const std::string& genre) { return last.genres.contains(genre); });
    count("same as last, its most popular genre", likeliest == by_popularity_.end() ? "" : *likeliest);
    ++trials_;
  }

  void print() const {
    fmt::print("{} ratings held out, the last fifth of each user's. A hit is a first guess among the film's genres:\n",
               trials_);
    for (const auto& [way, hits] : hits_)
      fmt::print("  {}: {:.1f}%\n", way, 100.0 * hits / trials_);
  }

private:
  cluster_client& client_;
  std::vector<std::string> by_popularity_;
  std::map<std::string, int> hits_;
  int trials_ = 0;
};

} // namespace

void measure_intent() {
  const char* const logs = std::getenv("TROUPE_LOGS");
  if (logs == nullptr)
    throw std::runtime_error{"set TROUPE_LOGS to a folder that has MovieLens's ml-latest-small as movielens/"};
  const std::filesystem::path folder = std::filesystem::absolute(logs) / "movielens";
  const testing::test_node node{fmt::format(R"(tables: {{movies: {{file: '{}', key: movieId}}}}
pipelines:
  p:
    parse: {{format: csv, user: userId, action: {{value: rate}}, target: movieId, time: timestamp}}
    transform: [{{lookup: movies, by: target}}, {{split: genres, separator: "|"}}])",
                                            (folder / "movies.csv").string())};
  if (const testing::outcome ended = node.run({"import", "--pipeline", "p", folder / "ratings.csv"}); ended.status != 0)
    throw std::runtime_error{ended.errors};
  cluster_client client = client_of(node.address());
  const std::string everyone = client.call("profile.segment", pack_map("limit", 100'000));
  const auto first_held_out = [](const std::vector<rating>& all) { return all.size() * 4 / 5; };
  std::map<std::string, std::vector<rating>> users;
  std::map<std::string, int> popularity;
  for (const value user : value{everyone}["users"].items()) {
    const auto& own = users[std::string{user.text()}] = ratings_of(client, std::string{user.text()});
    for (const rating& each : std::span{own}.first(first_held_out(own)))
      for (const std::string& genre : each.genres)
        ++popularity[genre];
  }
  std::vector<std::string> genres;
  genres.reserve(popularity.size());
  for (const auto& each : popularity)
    genres.push_back(each.first);
  std::ranges::sort(genres, std::greater{}, [&](const std::string& genre) { return popularity.at(genre); });
  scoreboard scores{client, genres};
  for (const auto& [user, own] : users)
    for (const rating& next : std::span{own}.subspan(first_held_out(own)))
      if (const auto same_time = std::ranges::lower_bound(own, next.time, {}, &rating::time); same_time != own.begin())
        scores.guess(user, *std::prev(same_time), next);
  scores.print();
}

} // namespace troupe::bench
