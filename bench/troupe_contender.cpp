#include "bench/contender.hpp"
#include "tests/support/test_cluster.hpp"

#include <deque>

namespace troupe::bench {
namespace {

constexpr std::string_view features = R"(features:
  views: {fn: count, action: view, days: 7}
  shops: {fn: distinct, of: target, action: view, days: 7}
  spend: {fn: sum, of: amount, action: buy, days: 30})";

class troupe_contender final : public contender {
public:
  explicit troupe_contender(std::size_t nodes) : cluster_{nodes, std::string{features}} {}

  burst writes(std::span<const shop_event> events) override {
    collector packed;
    for (const shop_event& each : events)
      packed.add().put_map("id", fmt::format("e{}", each.id), "user", fmt::format("u{}", each.user), "action",
                           each.amount > 0 ? "buy" : "view", "target", fmt::format("s{}", each.shop), "time", each.time,
                           "attrs", raw{pack_map("amount", each.amount)});
    return {.method = "event.put", .requests = {client::data::from_packed(pack_map("events", raw{packed.as_list()}))}};
  }

  burst reads(std::span<const std::uint32_t> users, moment /*now*/) override {
    burst made{.method = "profile.get"};
    for (const std::uint32_t user : users)
      made.requests.push_back({{"user", fmt::format("u{}", user)}});
    return made;
  }

  void send(const burst& next) override {
    for (const client::data& fields : next.requests)
      open_.push_back(client_.queue(next.method, fields));
    client_.flush();
  }

  void await(const burst& sent) override {
    for (std::size_t left = sent.requests.size(); left > 0; --left, open_.pop_front())
      open_.front().get();
  }

  figures read(std::uint32_t user, moment now) override {
    const client::data found =
        client_.call("profile.get", {{"user", fmt::format("u{}", user)}, {"at", now}})["features"];
    return {found["views"].integer(), found["shops"].integer(), found["spend"].integer()};
  }

  int process_id() override { return cluster_["a"].id(); }

private:
  testing::test_cluster cluster_;
  client::cluster client_{{{cluster_.client("a").text()}}};
  std::deque<client::pending> open_;
};

} // namespace

std::unique_ptr<contender> start_troupe(std::size_t nodes) { return std::make_unique<troupe_contender>(nodes); }

} // namespace troupe::bench
