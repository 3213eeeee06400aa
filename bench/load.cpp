#include "bench/load.hpp"

#include <fmt/ranges.h>
#include <poll.h>
#include <sys/prctl.h>

namespace troupe::bench {
namespace {

using seconds = std::chrono::duration<double>;

class load_run {
public:
  load_run(contender& server, std::span<traffic> flows, duration longest) : longest_{longest} {
    for (traffic& flow : flows)
      for (std::size_t index = 0; index < flow.connections; ++index)
        watched_.push_back({sockets_.emplace_back(socket{server.connect(), &flow, index}).to->handle(), POLLIN, 0});
    start_ = read_steady_clock();
  }

  double finish() {
    // Or the kernel would let each request be 50 µs late.
    prctl(PR_SET_TIMERSLACK, 1);
    for (instant next = send_due(); next != never || open_ > 0; next = send_due())
      receive_until(next);
    return seconds{read_steady_clock() - start_}.count();
  }

private:
  struct socket {
    std::unique_ptr<line> to;
    traffic* flow;
    std::uint64_t next_number; ///< With a rate, the connections take turns.
    std::size_t open = 0;
  };

  instant due(const traffic& flow, std::uint64_t number) const {
    return start_ + std::chrono::floor<instant::duration>(seconds{static_cast<double>(number) / flow.rate});
  }

  /// Returns when the next request is due.
  instant send_due() {
    const instant now = read_steady_clock();
    const double elapsed = seconds{now - start_} / longest_;
    instant next = never;
    for (std::size_t index = 0; index < sockets_.size(); ++index) {
      socket& each = sockets_[index];
      traffic& flow = *each.flow;
      const auto has_more = [&] { return elapsed < 1 && flow.sent < flow.most; };
      for (; has_more() && (flow.rate > 0 ? due(flow, each.next_number) <= now : each.open < flow.open); ++flow.sent) {
        flow.send(*each.to, flow.rate > 0 ? each.next_number : flow.sent,
                  std::max(elapsed, static_cast<double>(flow.sent) / static_cast<double>(flow.most)));
        each.next_number += flow.connections;
        ++each.open;
        ++open_;
      }
      watched_[index].events = each.to->send_some() ? POLLIN | POLLOUT : POLLIN;
      if (flow.rate > 0 && has_more())
        next = std::min(next, due(flow, each.next_number));
    }
    return next;
  }

  void receive_until(instant end) {
    const instant now = read_steady_clock();
    const std::int64_t wait = (std::clamp(end, now, now + 1min) - now).count();
    const timespec timeout{wait / std::nano::den, wait % std::nano::den};
    if (ppoll(watched_.data(), watched_.size(), &timeout, nullptr) == 0 && end == never)
      throw std::runtime_error{"no answer came for a minute"};
    for (std::size_t index = 0; index < sockets_.size(); ++index) {
      socket& each = sockets_[index];
      if ((watched_[index].revents & ~POLLOUT) != 0)
        each.to->receive_some([&](std::uint64_t number, const figures& found) {
          --each.open;
          --open_;
          if (each.flow->rate > 0)
            each.flow->waits.push_back(seconds{read_steady_clock() - due(*each.flow, number)}.count());
          if (each.flow->take)
            each.flow->take(number, found);
        });
    }
  }

  duration longest_;
  std::vector<socket> sockets_;
  std::vector<pollfd> watched_;
  instant start_;
  std::size_t open_ = 0;
};

} // namespace

double drive(contender& server, std::span<traffic> flows, duration longest) {
  return load_run{server, flows, longest}.finish();
}

double drive(contender& server, traffic flow, duration longest) {
  const double taken = drive(server, {&flow, 1}, longest);
  return static_cast<double>(flow.sent) / taken;
}

traffic writes_of(shoppers& source, std::size_t events_each) {
  return {[&source, events_each](line& to, std::uint64_t number, double progress) {
    to.write(number, source.next(events_each, progress));
  }};
}

traffic reads_of(shoppers& source) {
  return {[&source](line& to, std::uint64_t number, double) { to.read(number, source.any_user()); }};
}

double ingest(contender& server, shoppers& source, std::uint64_t events, duration longest) {
  traffic batches = writes_of(source, events_a_batch);
  batches.open = 8;
  batches.most = events / events_a_batch;
  return drive(server, batches, longest) * events_a_batch;
}

void check_answers(contender& server, const shoppers& source) {
  const std::vector<std::uint32_t> users = source.watched();
  drive(server, {.send = [&](line& to, std::uint64_t number, double) { to.read(number, users[number]); },
                 .most = users.size(),
                 .take =
                     [&](std::uint64_t number, const figures& found) {
                       if (const figures expected = source.expected(users[number]); found != expected)
                         throw std::runtime_error{fmt::format("{} gave {} for user {}, and not {}", server.name(),
                                                              found, users[number], expected)};
                     }});
}

} // namespace troupe::bench
