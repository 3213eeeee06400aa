#include "bench/contender.hpp"
#include "tests/support/test_node.hpp"

#include <deque>
#include <sstream>

namespace troupe::bench {
namespace {

/// Takes a hash of views by day, one of spending by day, a sorted set of shops, and today.
constexpr std::string_view feature_script = R"lua(
local function total(key, days)
  local sum, fields = 0, redis.call('HGETALL', key)
  for at = 1, #fields, 2 do
    if tonumber(fields[at]) > ARGV[1] - days then sum = sum + fields[at + 1] end
  end
  return sum
end
local shops = redis.call('ZCOUNT', KEYS[3], (ARGV[1] - 6) * 86400000, '+inf')
return {ok = total(KEYS[1], 7) .. ' ' .. shops .. ' ' .. total(KEYS[2], 30)})lua";

template <class... Words>
void add_command(burst& to, const Words&... words) {
  to.bytes += fmt::format("*{}\r\n", sizeof...(words));
  for (const std::string& word : {fmt::format("{}", words)...})
    to.bytes += fmt::format("${}\r\n{}\r\n", word.size(), word);
  ++to.answers;
}

std::int64_t day_number(moment time) { return time.time_since_epoch() / 24h; }

/// Plain commands, which is Redis at its quickest, though a batch sent twice would count twice.
class redis_contender final : public contender {
public:
  explicit redis_contender(std::size_t nodes) {
    for (std::size_t index = 0; index < nodes; ++index) {
      const std::filesystem::path folder = folder_.path() / std::to_string(index);
      std::filesystem::create_directory(folder);
      std::vector<std::string> command{"redis-server",
                                       "--bind",
                                       "127.0.0.1",
                                       "--port",
                                       std::to_string(index == 0 ? port_ : free_port()),
                                       "--dir",
                                       folder,
                                       "--save",
                                       "",
                                       "--appendonly",
                                       "yes",
                                       "--appendfsync",
                                       "always",
                                       "--repl-diskless-sync-delay",
                                       "0"};
      if (index > 0)
        command.insert(command.end(), {"--replicaof", "127.0.0.1", std::to_string(port_)});
      const process& server = servers_.emplace_back(command);
      wait_until("redis-server", [&] {
        return testing::contains(server.output(), index == 0 ? "Ready to accept" : "Finished with success");
      });
    }
    socket_.emplace(endpoint{"127.0.0.1", port_});
    burst load;
    add_command(load, "SCRIPT", "LOAD", feature_script);
    socket_->send(load.bytes);
    take_line();
    script_ = take_line();
  }

  burst writes(std::span<const shop_event> events) override {
    burst made;
    for (const shop_event& each : events) {
      const std::int64_t time = each.time.time_since_epoch().count();
      add_command(made, "ZADD", fmt::format("log:{}", each.user), "NX", time,
                  fmt::format("e{},s{},{}", each.id, each.shop, each.amount));
      add_command(made, "HINCRBY", fmt::format("{}:{}", each.amount > 0 ? "spend" : "views", each.user),
                  day_number(each.time), std::max(each.amount, 1));
      if (each.amount == 0)
        add_command(made, "ZADD", fmt::format("shops:{}", each.user), "GT", time, fmt::format("s{}", each.shop));
    }
    if (servers_.size() > 1)
      add_command(made, "WAIT", servers_.size() - 1, 0);
    return made;
  }

  burst reads(std::span<const std::uint32_t> users, moment now) override {
    burst made;
    for (const std::uint32_t user : users)
      add_command(made, "EVALSHA", script_, 3, fmt::format("views:{}", user), fmt::format("spend:{}", user),
                  fmt::format("shops:{}", user), day_number(now));
    return made;
  }

  void send(const burst& next) override { socket_->send(next.bytes); }

  void await(const burst& sent) override {
    for (std::size_t left = sent.answers; left > 0; --left)
      take_line();
  }

  figures read(std::uint32_t user, moment now) override {
    send(reads({&user, 1}, now));
    figures found{};
    std::istringstream{std::string{take_line().substr(1)}} >> found[0] >> found[1] >> found[2];
    return found;
  }

  int process_id() override { return servers_.front().id(); }

private:
  std::string_view take_line() {
    while (input_.find('\n', start_) == std::string::npos) {
      input_.erase(0, std::exchange(start_, 0));
      if (!socket_->receive(input_, 5min))
        throw std::runtime_error{"Redis closed the connection"};
    }
    const std::size_t end = input_.find('\n', start_);
    const std::string_view line{&input_[start_], end - 1 - start_};
    start_ = end + 1;
    if (line.starts_with('-'))
      throw std::runtime_error{fmt::format("Redis said {}", line)};
    return line;
  }

  scratch_folder folder_;
  std::uint16_t port_ = free_port();
  std::deque<process> servers_;
  std::optional<blocking_socket> socket_;
  std::string script_;
  std::string input_;
  std::size_t start_ = 0;
};

} // namespace

std::unique_ptr<contender> start_redis(std::size_t nodes) { return std::make_unique<redis_contender>(nodes); }

} // namespace troupe::bench
