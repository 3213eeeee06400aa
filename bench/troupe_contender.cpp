#include "bench/contender.hpp"
#include "tests/support/test_cluster.hpp"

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
    return {encode("event.put", pack_map("events", raw{packed.as_list()})), 1};
  }

  burst reads(std::span<const std::uint32_t> users, moment /*now*/) override {
    burst made{{}, users.size()};
    for (const std::uint32_t user : users)
      made.bytes += encode("profile.get", pack_map("user", fmt::format("u{}", user)));
    return made;
  }

  void send(const burst& next) override { client_.socket().send(next.bytes); }

  void await(const burst& sent) override {
    for (std::size_t left = sent.answers; left > 0; --left)
      if (const answer outcome = client_.receive().outcome; !outcome)
        throw refusal{outcome.error()};
  }

  figures read(std::uint32_t user, moment now) override {
    const std::string result = client_.call("profile.get", pack_map("user", fmt::format("u{}", user), "at", now));
    const value found = value{result}["features"];
    return {found["views"].integer(), found["shops"].integer(), found["spend"].integer()};
  }

  int process_id() override { return cluster_["a"].id(); }

private:
  static std::string encode(std::string_view method, const std::string& fields) {
    return pack_list(0, 1, method, raw{pack_list(raw{fields})});
  }

  testing::test_cluster cluster_;
  rpc_client client_ = cluster_.connect("a");
};

} // namespace

std::unique_ptr<contender> start_troupe(std::size_t nodes) { return std::make_unique<troupe_contender>(nodes); }

} // namespace troupe::bench
