#include "actors/pool/receipt.hpp"

#include "actors/terminal/messages.hpp"

namespace troupe {
namespace {

constexpr duration receipt_life = 24h * 7;

/// A journal item is one of these, the attempt that it is about, and the rest. Stored by number.
enum class receipt_item : std::uint8_t {
  begin,  ///< Then the time, and the hash of the run.
  finish, ///< Then the packed answer.
  forget, ///< Nothing was sent, or the receipt is old.
};

std::string pack_outcome(const answer& outcome) {
  return outcome ? pack_list(raw{*outcome})
                 : pack_list(outcome.error().code, outcome.error().message, blob{outcome.error().details});
}

answer repeat_outcome(value packed) {
  if (packed.size() > 1)
    return error{enum_of<error_code>(packed.item(0)), std::string{packed.item(1).text()},
                 std::string{packed.item(2).text()}};
  packer out;
  out.map(packed.item(0).size() + 1);
  for (const auto [key, content] : packed.item(0).members())
    out.put_all(key, content);
  return out.put_all("repeated", true).take();
}

class receipt_keeper final : public entity {
public:
  bool is_overdue(context& host) override { return run_ && run_->began + receipt_life <= host.now().wall; }

  void restore(std::string_view state) override {
    sequence in{state};
    run_ = record{moment_of(in.take()), in.take().natural(), in.take().natural(), std::string{in.take().text()}};
  }

  verdict apply(context& host, std::string_view item) override {
    sequence in{item};
    const auto type = enum_of<receipt_item>(in.take());
    const std::uint64_t attempt = in.take().natural();
    const bool is_ours = run_ && run_->attempt == attempt;
    if (type == receipt_item::begin) {
      const moment began = moment_of(in.take());
      if (run_ && began < run_->began + receipt_life)
        return is_ours ? verdict::repeated : verdict::conflict;
      run_ = record{began, attempt, in.take().natural(), {}};
    } else if (is_ours && type == receipt_item::finish) {
      run_->outcome = in.rest();
    } else if (is_ours) {
      run_.reset();
    }
    if (!waiters_.empty())
      host.wake_at(host.now().steady);
    return verdict::applied;
  }

  void save(context& /*host*/, snapshot& out) override {
    if (run_)
      out.state.put_all(run_->began, run_->attempt, run_->content, blob{run_->outcome});
  }

  void attend(context& host) override {
    instant next = never;
    for (waiter& each : waiters_) {
      if (!run_)
        each.done.acknowledge();
      else if (run_->content != each.content)
        each.done(error{error_code::bad_request, "idempotency_key: it was used for a run with other commands"});
      else if (!run_->outcome.empty())
        each.done(repeat_outcome(value{run_->outcome}));
      else if (host.now().steady >= each.deadline)
        each.done(error{error_code::outcome_unknown,
                        fmt::format("a run with this key began at {}, and is under way or was lost",
                                    host.defs().zone.format(run_->began))});
      else
        next = std::min(next, each.deadline);
    }
    std::erase_if(waiters_, [](const waiter& each) { return !each.done.is_awaited(); });
    host.wake_at(next);
    if (run_ && run_->began + receipt_life <= host.now().wall && !std::exchange(is_expiring_, true))
      host.store(pack(receipt_item::forget, run_->attempt));
  }

  /// Takes the hash of a run, and how long to wait. Answers nil if the key is free.
  void handle(context& host, value message, reply& done) override {
    if (waiters_.size() >= most_waiters)
      refuse(error_code::outcome_unknown, "a run with this key is under way, and {} repeats wait for it", most_waiters);
    waiters_.push_back({message.item(0).natural(), host.now().steady + duration_of(message.item(1)), std::move(done)});
    attend(host);
  }

  void on_stored(context& /*host*/, const std::optional<error>& /*failure*/) override { is_expiring_ = false; }
  bool resident() const override { return !waiters_.empty(); }
  bool can_leave() const override { return true; }
  std::size_t memory() const override { return sizeof *this + (run_ ? run_->outcome.size() : 0); }
  std::string inspect(context& /*host*/) override {
    return pack_map("since", run_ ? std::optional{run_->began} : std::nullopt, "finished",
                    run_ && !run_->outcome.empty());
  }

private:
  static constexpr std::size_t most_waiters = 100;

  struct record {
    moment began;
    std::uint64_t attempt;
    std::uint64_t content;
    std::string outcome; ///< Empty until it has ended.
  };
  struct waiter {
    std::uint64_t content;
    instant deadline;
    reply done;
  };

  std::optional<record> run_;
  std::vector<waiter> waiters_;
  bool is_expiring_ = false;
};

/// One request's way through its receipt.
class keyed_attempt : public std::enable_shared_from_this<keyed_attempt> {
public:
  keyed_attempt(front& node, keyed_run run, starter start, reply done)
      : node_{node}, run_{std::move(run)}, name_{run_.service + ':' + run_.key}, start_{std::move(start)},
        done_{std::move(done)}, deadline_{node.now().steady + run_.wait} {}

  void claim_key() {
    number_ = node_.random();
    write(pack(receipt_item::begin, number_, node_.now().wall, run_.content),
          [this](const result<std::vector<verdict>>& outcome) {
            if (!outcome)
              end(error{outcome.error().code == error_code::busy ? error_code::busy : error_code::unavailable,
                        "the idempotency key could not be stored: " + outcome.error().message});
            else if (outcome->front() == verdict::conflict)
              ask_for_earlier();
            else
              run();
          });
  }

private:
  void write(const std::string& item, std::function<void(const result<std::vector<verdict>>&)> then) {
    write_batch batch;
    batch.add(receipt_kind_id, name_, item);
    node_.write(std::move(batch),
                [self = shared_from_this(), then = std::move(then)](const auto& outcome) { then(outcome); });
  }

  void ask_for_earlier() {
    const duration left = std::max(std::chrono::ceil<duration>(deadline_ - node_.now().steady), 0ms);
    node_.ask({receipt_kind_id, name_}, pack_list(run_.content, left),
              reply{[self = shared_from_this()](answer earlier) {
                if (earlier && value{*earlier}.is_nil())
                  self->claim_key();
                else if (earlier || earlier.error().code != error_code::unavailable)
                  self->done_(std::move(earlier));
                else
                  self->done_(
                      error{error_code::outcome_unknown, "a run with this key has begun: " + earlier.error().message});
              }});
  }

  void run() {
    done_.mark_doubtful();
    start_(reply{[self = shared_from_this()](answer outcome) { self->end(std::move(outcome)); }, done_.caller()});
  }

  /// The answer waits for the receipt, so that a repeat that follows it finds the same.
  void end(answer outcome) {
    const std::string item = may_have_sent(outcome) ? pack(receipt_item::finish, number_, raw{pack_outcome(outcome)})
                                                    : pack(receipt_item::forget, number_);
    write(item, [this, outcome = std::move(outcome)](const auto&) { done_(outcome); });
  }

  front& node_;
  keyed_run run_;
  std::string name_;
  starter start_;
  reply done_;
  instant deadline_;
  std::uint64_t number_ = 0;
};

} // namespace

void run_once(front& node, keyed_run run, starter start, reply done) {
  std::make_shared<keyed_attempt>(node, std::move(run), std::move(start), std::move(done))->claim_key();
}

kind receipt_kind() {
  return {.id = receipt_kind_id,
          .name = "receipt",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<receipt_keeper>()}; },
          .sweep_period =
              [](const definitions& defs) { return defs.hosts.empty() ? std::nullopt : std::optional<duration>{1h}; }};
}

} // namespace troupe
