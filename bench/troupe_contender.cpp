#include "bench/troupe_contender.hpp"

#include <fmt/compile.h>

namespace troupe::bench {
namespace {

constexpr std::string_view three_features = R"(features:
  views: {fn: count, action: view, days: 7}
  shops: {fn: distinct, of: target, action: view, days: 7}
  spend: {fn: sum, of: amount, action: buy, days: 30}
)";

std::string name_with(char letter, std::uint64_t number) { return fmt::format(FMT_COMPILE("{}{}"), letter, number); }

class troupe_line final : public line {
public:
  explicit troupe_line(rpc_client connected) : client_{std::move(connected)} {}

  void write(std::uint64_t number, std::span<const shop_event> events) override {
    fields_.clear();
    fields_.map(1).put("events").list(events.size());
    for (const shop_event& each : events) {
      fields_.map(6).put_all("id", name_with('e', each.id), "user", name_with('u', each.user), "action",
                             each.amount > 0 ? "buy" : "view", "target", name_with('s', each.shop), "time", each.time);
      fields_.put("attrs").put_map("amount", each.amount);
    }
    client_.queue_as(number, "event.put", fields_.bytes());
  }

  void read(std::uint64_t number, std::uint32_t user) override {
    fields_.clear();
    client_.queue_as(number, "profile.get", fields_.put_map("user", name_with('u', user)).bytes());
  }

  void receive_some(receiver take) override {
    client_.receive_some();
    while (const auto next = client_.take()) {
      if (!next->outcome)
        throw refusal{next->outcome.error()};
      const value found = value{*next->outcome}["features"];
      take(next->id, {found["views"].integer(), found["shops"].integer(), found["spend"].integer()});
    }
  }

  bool send_some() override {
    if (client_.has_queued())
      client_.send_some();
    return client_.has_queued();
  }

  int handle() override { return client_.socket().handle(); }

private:
  rpc_client client_;
  packer fields_;
};

} // namespace

troupe_contender::troupe_contender(std::size_t nodes, std::string_view more)
    : cluster{nodes, fmt::format("{}{}", three_features, more)} {}

std::unique_ptr<line> troupe_contender::connect() { return std::make_unique<troupe_line>(cluster.connect("a")); }

} // namespace troupe::bench
