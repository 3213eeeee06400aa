#include "runtime/rpc/server.hpp"

#include "runtime/net/batch_scope.hpp"
#include "schemas/framer.hpp"

namespace troupe {
namespace {

enum message_type : std::uint8_t { request_message, response_message, notification_message };

/// A connection is not read while its open requests weigh this much, or this much waits unsent.
constexpr std::size_t most_weight = 16 * mib;
constexpr std::size_t most_unsent = 4 * mib;
/// Decoding a larger one would hold up the other connections of the network thread.
constexpr std::size_t large_request = 256 * kib;
/// The same two bounds for a caller that is no service, and how long a stranger has to show who it is.
constexpr std::size_t most_on_trial = 64 * kib;
constexpr duration trial = 10s;

/// So a connection has at most 4,096 requests open, or 16 whose answers may be large.
std::size_t weight_of(const command_spec& command, std::size_t bytes) {
  return std::max(bytes, command.bulky ? mib : 4 * kib);
}

std::string pack_error(const error& failure) {
  if (failure.details.empty())
    return pack_list(name_of(failure.code), failure.message);
  return pack_list(name_of(failure.code), failure.message, raw{failure.details});
}

/// The id of a request that broke a limit, if its first bytes show one.
std::string_view id_in(std::string_view start) {
  const bool has_id = start.starts_with(std::string_view{"\x94\0", 2}) && start.size() >= 2 + longest_head &&
                      value{start.substr(2)}.is_integer();
  return has_id ? value{start.substr(2)}.packed() : value{}.packed();
}

value fields_in(value parameters) {
  if (parameters.is_list() && parameters.size() > 1)
    refuse("a command takes one map of fields, not {} parameters", parameters.size());
  const value fields = parameters.is_list() ? parameters.item(0) : parameters;
  // PHP and Lua pack an empty map as an empty list.
  return fields.is_nil() || (fields.is_list() && fields.size() == 0) ? value{"\x80"} : fields;
}

/// Whether a request that a framer has refused has nothing wrong with it so far but its size.
bool is_only_too_large(std::string_view start) {
  return static_cast<bool>(framer{std::numeric_limits<std::size_t>::max()}.measure(start));
}

} // namespace

template <class Receiver>
reply rpc_server::counted(const command_spec& command, departure gone, Receiver then) {
  ++open_requests_;
  return reply{[this, &command, began = read_steady_clock(), then = std::move(then)](answer outcome) mutable {
                 stats_.add(command, outcome, read_steady_clock() - began);
                 then(std::move(outcome));
                 --open_requests_;
               },
               std::move(gone)};
}

class rpc_server::connection final : public stream_handler,
                                     public listener,
                                     public std::enable_shared_from_this<connection> {
public:
  connection(rpc_server& server, credentials caller) : server_{server}, caller_{std::move(caller)} { review_trust(); }

  bool is_listening(const command_spec& command, const definitions& defs) override {
    try {
      const std::lock_guard lock{mutex_};
      subscriber_.authorize(command, {}, defs);
      return *gone_ == presence::here;
    } catch (const refusal&) {
      return false;
    }
  }

  void notify(std::string_view method, std::string_view fields) override {
    stream_->write({packer{}.list(3).put_all(notification_message, method).list(1).bytes(), fields});
  }

  bool is_behind() const override { return stream_->unsent() >= most_unsent; }

  void on_open(std::shared_ptr<stream> opened) override {
    stream_ = std::move(opened);
    if (caller_.client.empty())
      caller_.client = stream_->remote_address();
    ++server_.connections_;
  }
  void on_close(const std::string& /*reason*/) override {
    *gone_ = presence::gone;
    --server_.connections_;
  }
  void on_end(bool all_read) override {
    *gone_ = presence::stopped_sending;
    if (all_read)
      end();
  }
  bool wants_input() const override {
    const bool is_on_trial = trial_end() != never;
    return !taking_aside_ && weight_ < (is_on_trial ? most_on_trial : most_weight) &&
           stream_->unsent() < (is_on_trial ? most_on_trial : most_unsent);
  }
  instant trial_end() const override { return trial_end_; }

  std::size_t on_data(std::string_view bytes) override {
    if (ending_)
      return bytes.size();
    const type first = read_first(bytes.front());
    const result<std::size_t> size = first == type::list ? framer_.measure(bytes) : not_a_request();
    if (size && *size > large_request)
      take_aside(std::string{bytes.substr(0, *size)});
    else if (size && *size > 0)
      take(value{bytes}, *size);
    if (size)
      return *size;
    const bool is_stranger = first == type::list && caller_.known_until() == dawn && is_only_too_large(bytes);
    respond(id_in(bytes),
            is_stranger ? error{error_code::denied, "call `auth` with a service's token before so large a request"}
                        : size.error());
    end();
    return bytes.size();
  }

private:
  static type read_first(char byte) {
    const std::array<char, longest_head> head{byte};
    return read_token(head.data()).kind;
  }
  static error not_a_request() {
    return {error_code::bad_request, "expected MessagePack-RPC: [0, id, method, [fields]]"};
  }

  /// Has the caller's token stand for the subscriptions, unless they are another service's.
  bool pass_subscriptions_on() {
    const std::lock_guard lock{mutex_};
    if (subscriptions > 0 && !caller_.is_same_service(subscriber_))
      return false;
    subscriber_ = caller_;
    return true;
  }

  void review_trust() {
    framer_.set_limit(caller_.most_request_bytes());
    if (const moment until = caller_.known_until(); std::exchange(known_until_, until) != until)
      trial_end_ =
          until == doomsday ? never : (until == dawn ? read_steady_clock() : read_clocks().on_steady(until)) + trial;
  }

  /// Nothing more is read meanwhile, so requests still start in order.
  void take_aside(std::string bytes) {
    taking_aside_ = true;
    server_.run_aside_([self = shared_from_this(), bytes = std::move(bytes)] {
      self->take(value{bytes}, bytes.size());
      self->taking_aside_ = false;
      self->stream_->resume();
    });
  }

  void take(value message, std::size_t bytes) {
    const value kind = message.item(0);
    const bool is_notification = kind.is_integer() && kind.integer() == notification_message && message.size() >= 2;
    if (is_notification)
      return start({}, message.item(1), message.item(2), bytes);
    const value id = message.item(1);
    const bool has_id = id.packed().size() <= limits::id_bytes;
    if (kind.is_integer() && kind.integer() == request_message && message.size() >= 3 && has_id)
      return start(id.packed(), message.item(2), message.item(3), bytes);
    respond(has_id ? id.packed() : value{}.packed(), not_a_request());
    end();
  }

  /// An empty id is a notification's.
  void start(std::string_view id, value method, value parameters, std::size_t bytes) {
    reply done;
    bool is_open = false;
    try {
      const command_spec& command = command_named(method.text());
      const field request{fields_in(parameters)};
      done = open(command, id, weight_of(command, bytes));
      is_open = true;
      if (command.name == "stream.subscribe" && !pass_subscriptions_on())
        refuse(error_code::denied, "this connection has subscriptions of another service");
      server_.dispatch_(command, request, caller_, weak_from_this(), done);
      if (command.name == "auth")
        pass_subscriptions_on();
    } catch (const refusal& problem) {
      is_open ? done(problem.reason()) : respond(id, problem.reason());
    }
    review_trust();
  }

  reply open(const command_spec& command, std::string_view id, std::size_t weight) {
    weight_ += weight;
    return server_.counted(command, id.empty() ? nullptr : gone_,
                           [self = shared_from_this(), id = std::string{id}, weight](const answer& outcome) {
                             self->respond(id, outcome);
                             self->close_request(weight);
                           });
  }

  void respond(std::string_view id, const answer& outcome) {
    if (id.empty())
      return;
    constexpr std::string_view head = "\x94\x01";
    if (outcome)
      stream_->write({head, id, "\xc0", *outcome});
    else
      stream_->write({head, id, pack_error(outcome.error()), "\xc0"});
  }

  void close_request(std::size_t weight) {
    if (weight_.fetch_sub(weight) == weight && ending_)
      stream_->finish();
    stream_->resume();
  }

  /// Closes once the open requests are answered.
  void end() {
    ending_ = true;
    if (weight_ == 0)
      stream_->finish();
  }

  rpc_server& server_;
  std::shared_ptr<stream> stream_;
  framer framer_;
  credentials caller_;
  std::mutex mutex_;
  credentials subscriber_{caller_}; ///< A copy for other threads, which `mutex_` guards.
  std::shared_ptr<std::atomic<presence>> gone_ = std::make_shared<std::atomic<presence>>(presence::here);
  std::atomic<std::size_t> weight_ = 0;
  moment known_until_ = doomsday;
  std::atomic<instant> trial_end_ = never;
  std::atomic<bool> ending_ = false;
  std::atomic<bool> taking_aside_ = false;
};

void rpc_server::call(const command_spec& command, value fields, credentials& caller, reply done) {
  const departure gone = done.caller();
  reply open = counted(command, gone, std::move(done));
  try {
    const batch_scope scope;
    dispatch_(command, field{fields}, caller, {}, open);
  } catch (const refusal& problem) {
    open(problem.reason());
  }
}

std::shared_ptr<stream_handler> rpc_server::make_connection(credentials caller) {
  return std::make_shared<connection>(*this, std::move(caller));
}

} // namespace troupe
