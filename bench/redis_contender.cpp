#include "bench/contender.hpp"
#include "tests/support/test_node.hpp"

#include <absl/strings/str_split.h>
#include <fmt/compile.h>

#include <charconv>
#include <deque>
#include <set>

namespace troupe::bench {
namespace {

/// Takes a hash of views by day and of spending by minus the day, a sorted set of shops, and today.
constexpr std::string_view feature_script = R"lua(
local today, views, spent = tonumber(ARGV[1]), 0, 0
local fields = redis.call('HGETALL', KEYS[1])
for at = 1, #fields, 2 do
  local day = tonumber(fields[at])
  if day > today - 7 then views = views + fields[at + 1]
  elseif day < 0 and -day > today - 30 then spent = spent + fields[at + 1] end
end
return {ok = views .. ' ' .. redis.call('ZCOUNT', KEYS[2], (today - 6) * 86400000, '+inf') .. ' ' .. spent})lua";

template <class... Words>
void add_command(std::string& to, const Words&... words) {
  fmt::memory_buffer out;
  fmt::format_to(fmt::appender{out}, FMT_COMPILE("*{}\r\n"), sizeof...(words));
  for (const std::string& word : {fmt::to_string(words)...})
    fmt::format_to(fmt::appender{out}, FMT_COMPILE("${}\r\n{}\r\n"), word.size(), word);
  to.append(out.data(), out.size());
}

std::string key_with(char letter, std::uint32_t number) { return fmt::format(FMT_COMPILE("{}{}"), letter, number); }

/// Plain commands, which is Redis at its quickest, though a batch sent twice would count twice.
class redis_line final : public line {
public:
  redis_line(const endpoint& server, std::string script, std::size_t replicas)
      : socket_{server}, script_{std::move(script)}, replicas_{replicas} {}

  void write(std::uint64_t number, std::span<const shop_event> events) override {
    std::size_t commands = 2 * events.size();
    for (const shop_event& each : events) {
      const std::int64_t time = each.time.time_since_epoch().count();
      add_command(output_, "ZADD", key_with('e', each.user), "NX", time,
                  fmt::format(FMT_COMPILE("e{},s{},{}"), each.id, each.shop, each.amount));
      add_command(output_, "HINCRBY", key_with('d', each.user), day_number(each.time) * (each.amount > 0 ? -1 : 1),
                  std::max(each.amount, 1));
      if (each.amount == 0) {
        add_command(output_, "ZADD", key_with('s', each.user), "GT", time, key_with('s', each.shop));
        ++commands;
      }
    }
    if (replicas_ > 0)
      add_command(output_, "WAIT", replicas_, 0);
    open_.emplace_back(number, commands + (replicas_ > 0 ? 1 : 0));
  }

  void read(std::uint64_t number, std::uint32_t user) override {
    add_command(output_, "EVALSHA", script_, 2, key_with('d', user), key_with('s', user),
                day_number(read_clocks().wall));
    open_.emplace_back(number, 1);
  }

  void receive_some(receiver take) override {
    if (!socket_.receive_some(input_))
      throw std::runtime_error{"Redis closed the connection"};
    std::size_t start = 0;
    for (std::size_t end = 0; (end = input_.find('\n', start)) != std::string::npos; start = end + 1) {
      if (input_[start] == '-')
        throw std::runtime_error{"Redis said " + input_.substr(start, end - start)};
      if (--open_.front().second > 0)
        continue;
      figures found{};
      const char* at = &input_[start];
      for (std::int64_t& each : found)
        at = std::from_chars(std::min<const char*>(at + 1, &input_[end]), &input_[end], each).ptr;
      take(open_.front().first, found);
      open_.pop_front();
    }
    input_.erase(0, start);
  }

  bool send_some() override {
    if (!output_.empty() || socket_.has_unsent())
      socket_.send_some(output_);
    return socket_.has_unsent();
  }

  int handle() override { return socket_.handle(); }

private:
  blocking_socket socket_;
  std::string script_;
  std::size_t replicas_;
  std::string output_;
  std::string input_;
  std::deque<std::pair<std::uint64_t, std::size_t>> open_; ///< Each request's number, and the lines that it is owed.
};

class redis_contender final : public contender {
public:
  redis_contender(std::filesystem::path program, std::size_t nodes) : program_{std::move(program)} {
    while (servers_.size() < nodes)
      start_server();
    blocking_socket setup{address_};
    std::string request;
    add_command(request, "SCRIPT", "LOAD", feature_script);
    setup.send(request);
    std::string reply;
    setup.receive(reply, 1min);
    script_ = reply.substr(reply.find('\n') + 1, 40);
  }

  std::string name() const override {
    process asked{{program_, "--version"}};
    asked.wait();
    const std::vector<std::string> words = absl::StrSplit(asked.output(), ' ');
    return words.at(0) + ' ' + words.at(2).substr(2);
  }
  std::unique_ptr<line> connect() override {
    return std::make_unique<redis_line>(address_, script_, servers_.size() - 1);
  }
  int process_id() override { return servers_.front().id(); }
  std::filesystem::path folder() const override { return folder_.path() / "0"; }

private:
  void start_server() {
    const bool is_primary = servers_.empty();
    const std::filesystem::path own = folder_.path() / std::to_string(servers_.size());
    std::filesystem::create_directory(own);
    const std::string settings =
        fmt::format("bind 127.0.0.1\nport {}\ndir {}\nsave ''\nappendonly yes\nappendfsync always\n"
                    "repl-diskless-sync-delay 0\n{}\n",
                    is_primary ? address_.port : free_port(), own.string(),
                    is_primary ? "" : fmt::format("replicaof 127.0.0.1 {}", address_.port));
    const process& server = servers_.emplace_back(std::vector<std::string>{program_, "-"}, settings);
    wait_until(program_.string(), [&] {
      return testing::contains(server.output(), is_primary ? "Ready to accept" : "Finished with success");
    });
  }

  std::filesystem::path program_;
  scratch_folder folder_;
  endpoint address_{"127.0.0.1", free_port()};
  std::deque<process> servers_;
  std::string script_;
};

} // namespace

std::vector<std::filesystem::path> find_peers() {
  std::set<std::filesystem::path> seen;
  std::vector<std::filesystem::path> found;
  const char* const folders = std::getenv("PATH");
  for (const auto folder : absl::StrSplit(folders != nullptr ? folders : "", ':'))
    for (const char* name : {"valkey-server", "redis-server"})
      if (const auto program = std::filesystem::path{std::string{folder}} / name;
          exists(program) && seen.insert(canonical(program)).second)
        found.push_back(program);
  if (found.empty())
    throw std::runtime_error{"there is no redis-server on the PATH"};
  return found;
}

std::unique_ptr<contender> start_peer(const std::filesystem::path& program, std::size_t nodes) {
  return std::make_unique<redis_contender>(program, nodes);
}

} // namespace troupe::bench
