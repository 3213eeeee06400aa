#pragma once

#include "actors/entity.hpp"
#include "schemas/cluster_state.hpp"
#include "schemas/timing.hpp"

#include <mutex>

namespace troupe {

/// Takes each request to the owner of its shard. One that meets a failover or a move is held and
/// tried again, as long as that cannot make anything happen twice. It does no I/O of its own, and
/// is safe from any thread.
class router {
public:
  class world {
  public:
    virtual ~world() = default;

    virtual instant now() = 0;
    /// A message arrives at most once. If one may have been lost, `on_link_lost` follows.
    virtual void send(node_id to, std::string message) = 0;
    virtual bool can_reach(node_id peer) = 0;

    /// These fail with `not_now` if the shard is not served here.
    virtual void ask_here(address to, std::string message, reply done) = 0;
    virtual void write_here(std::shared_ptr<const write_batch> batch, front::written then) = 0;
    /// Answers a question about this node itself.
    virtual void call_here(std::string_view question, reply done) = 0;
  };

  router(world& outside, node_id self, std::uint64_t seed) : world_{outside}, self_{self}, last_id_{seed >> 1U} {}

  void on_state(const std::shared_ptr<const cluster_state>& state);
  void on_link_lost(node_id peer);
  void receive(node_id from, value message);
  void tick();
  /// Answers all that is open, and holds nothing more.
  void stop();

  /// `is_repeatable` says that it does no harm for the entity to get the message twice.
  void ask(address to, std::string message, bool is_repeatable, reply done);
  /// Tries once.
  void tell(address to, std::string message);
  /// The items must be safe to apply twice.
  void write(write_batch batch, front::written then);
  void call(node_id peer, std::string_view asked, reply done);
  /// As `call`, to the node that owns a key. It is held through a failover.
  void call_owner(std::string key, std::string asked, reply done);
  /// Asks each owner, with `call_here`, about its shards. It is held through a failover.
  void survey(survey_plan plan, front::surveyed then);
  static constexpr std::string_view survey_question = "survey";

private:
  enum class verb : std::uint8_t { ask, tell, write, call, answer };
  using receiver = absl::AnyInvocable<void(answer)>;

  struct question;
  struct errand;
  struct part;
  struct inquiry;
  struct open_request {
    node_id peer;
    receiver done;
  };

  static error no_owner(shard_id shard);
  /// What the caller is told when holding has not helped.
  static error final_form(error failure);

  std::shared_ptr<const cluster_state> state() const;
  /// The answer is `not_now` if it was not sent, and `outcome_unknown` if the peer was lost.
  void send_request(node_id peer, verb action, std::string_view body, receiver done);
  departure presence_of(node_id peer);
  reply reply_to(node_id peer, std::uint64_t id, departure gone = {});
  /// Returns false if the time is up. The deadline is set when it is first held.
  bool hold(instant& deadline, absl::AnyInvocable<void()> retry);
  void attempt(const std::shared_ptr<question>& asked);
  void attempt(const std::shared_ptr<errand>& whole, const std::shared_ptr<part>& piece);
  void attempt(const std::shared_ptr<inquiry>& whole, const std::vector<shard_id>& shards, instant deadline);
  void write_at(node_id owner, const std::shared_ptr<errand>& whole, const std::shared_ptr<part>& piece);
  void take_outcome(const std::shared_ptr<errand>& whole, const std::shared_ptr<part>& piece,
                    result<std::vector<verdict>> outcome);

  world& world_;
  node_id self_;
  mutable std::mutex mutex_; ///< Guards what follows, and is never held during a call out.
  std::shared_ptr<const cluster_state> state_;
  std::map<std::uint64_t, open_request> open_;
  std::vector<absl::AnyInvocable<void()>> held_;
  std::map<node_id, std::shared_ptr<std::atomic<presence>>> presences_; ///< Of the nodes that ask here.
  std::uint64_t last_id_;
  bool stopped_ = false;
};

} // namespace troupe
