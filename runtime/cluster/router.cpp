#include "runtime/cluster/router.hpp"

#include "schemas/joint_failure.hpp"

namespace troupe {
namespace {

constexpr std::size_t most_held = 200'000;

} // namespace

error router::no_owner(shard_id shard) {
  return not_now(fmt::format("shard {} has no owner that this node can reach", index_of(shard)));
}

error router::final_form(error failure) {
  if (is_not_now(failure))
    failure = {failure.code, failure.message + "; cluster.status shows why"};
  return failure;
}

struct router::question {
  address to;
  std::string message;
  bool is_repeatable;
  reply done;
  bool is_for_node = false;
  instant deadline = never;
};

/// One write, which is split by owner.
struct router::errand {
  front::written then;
  std::size_t unanswered;
  std::mutex mutex = {};
  std::vector<verdict> verdicts = {};
  joint_failure failure = {};
};

struct router::part {
  std::shared_ptr<const write_batch> batch;
  std::vector<std::uint32_t> places = {}; ///< Of its items in the errand. Empty if it is the whole.
  instant deadline = never;
};

std::shared_ptr<const cluster_state> router::state() const {
  const std::lock_guard lock{mutex_};
  return state_;
}

void router::on_state(const std::shared_ptr<const cluster_state>& state) {
  std::unique_lock lock{mutex_};
  const auto before = std::exchange(state_, state);
  lock.unlock();
  for (const cluster_member& was : before ? before->members : std::vector<cluster_member>{})
    if (const cluster_member* is = state->find(was.id); is == nullptr || (was.is_up() && !is->is_up()))
      on_link_lost(was.id);
}

void router::on_link_lost(node_id peer) {
  std::vector<receiver> lost;
  {
    const std::lock_guard lock{mutex_};
    if (const auto asker = presences_.extract(peer))
      *asker.mapped() = presence::gone;
    for (auto at = open_.begin(); at != open_.end();) {
      if (at->second.peer != peer && !stopped_) {
        ++at;
        continue;
      }
      lost.push_back(std::move(at->second.done));
      at = open_.erase(at);
    }
  }
  for (receiver& done : lost)
    done(not_now("the node that had the request was lost before it answered", error_code::outcome_unknown));
}

void router::stop() {
  {
    const std::lock_guard lock{mutex_};
    stopped_ = true;
  }
  on_link_lost({});
  tick();
}

void router::tick() {
  std::unique_lock lock{mutex_};
  auto due = std::exchange(held_, {});
  lock.unlock();
  for (auto& retry : due)
    retry();
}

bool router::hold(instant& deadline, absl::AnyInvocable<void()> retry) {
  const instant now = world_.now();
  deadline = std::min(deadline, now + timing::hold);
  const std::lock_guard lock{mutex_};
  if (now >= deadline || stopped_ || held_.size() >= most_held)
    return false;
  held_.push_back(std::move(retry));
  return true;
}

void router::send_request(node_id peer, verb action, std::string_view body, receiver done) {
  std::unique_lock lock{mutex_};
  const bool can_send = !stopped_ && state_ && state_->is_up(peer);
  const std::uint64_t id = ++last_id_;
  // Listed before the link is looked at, so that a loss of the link cannot slip between the two.
  open_.emplace(id, open_request{peer, std::move(done)});
  lock.unlock();
  if (can_send && world_.can_reach(peer))
    return world_.send(peer, pack_list(action, id, raw{body}));
  lock.lock();
  auto unsent = open_.extract(id);
  const std::string name = state_ ? state_->name_of(peer) : "";
  lock.unlock();
  if (unsent)
    unsent.mapped().done(not_now(fmt::format("node {} cannot be reached", in_quotes(name))));
}

reply router::reply_to(node_id peer, std::uint64_t id, departure gone) {
  return reply{[this, peer, id](const answer& outcome) {
                 world_.send(peer, outcome ? pack_list(verb::answer, id, blob{*outcome})
                                           : pack_list(verb::answer, id,
                                                       raw{pack_list(outcome.error().code, outcome.error().message,
                                                                     blob{outcome.error().details})}));
               },
               std::move(gone)};
}

departure router::presence_of(node_id peer) {
  const std::lock_guard lock{mutex_};
  auto& known = presences_[peer];
  if (!known)
    known = std::make_shared<std::atomic<presence>>(presence::here);
  return known;
}

void router::receive(node_id from, value message) {
  const std::uint64_t id = message.item(1).natural();
  const value body = message.item(2);
  const auto addressee = [&] { return address{enum_of<kind_id>(body.item(0)), std::string{body.item(1).text()}}; };
  switch (enum_of<verb>(message.item(0))) {
  case verb::tell: return world_.ask_here(addressee(), std::string{body.item(2).text()}, {});
  case verb::ask: {
    static const departure has_left = std::make_shared<const std::atomic<presence>>(presence::stopped_sending);
    return world_.ask_here(addressee(), std::string{body.item(2).text()},
                           reply_to(from, id, body.item(3).boolean() ? has_left : presence_of(from)));
  }
  case verb::call: return world_.call_here(body.text(), reply_to(from, id));
  case verb::write: {
    reply done = reply_to(from, id);
    done.mark_doubtful();
    return world_.write_here(
        std::make_shared<const write_batch>(body.text()),
        [done = std::move(done)](const result<std::vector<verdict>>& outcome) mutable {
          done(outcome ? answer{std::string{reinterpret_cast<const char*>(outcome->data()), outcome->size()}}
                       : answer{outcome.error()});
        });
  }
  case verb::answer: break;
  }
  std::unique_lock lock{mutex_};
  auto asked = open_.extract(id);
  lock.unlock();
  if (asked && body.is_list())
    asked.mapped().done(
        error{enum_of<error_code>(body.item(0)), std::string{body.item(1).text()}, std::string{body.item(2).text()}});
  else if (asked)
    asked.mapped().done(std::string{body.text()});
}

void router::ask(address to, std::string message, bool is_repeatable, reply done) {
  attempt(std::make_shared<question>(std::move(to), std::move(message), is_repeatable, std::move(done)));
}

void router::call_owner(std::string key, std::string asked, reply done) {
  attempt(std::make_shared<question>(address{{}, std::move(key)}, std::move(asked), true, std::move(done), true));
}

void router::attempt(const std::shared_ptr<question>& asked) {
  auto take_answer = [this, asked](answer outcome) {
    if (outcome)
      return asked->done(std::move(outcome));
    error failure = outcome.error();
    if (asked->is_repeatable && failure.code == error_code::outcome_unknown)
      failure.code = error_code::unavailable;
    if (!is_not_now(failure) || failure.code == error_code::outcome_unknown || asked->done.unheard() ||
        !hold(asked->deadline, [this, asked] { attempt(asked); }))
      asked->done(final_form(failure));
  };
  const shard_id shard = shard_of(asked->to.key);
  const auto known = state();
  const node_id owner = known ? (*known)[shard].owner() : node_id{};
  if (owner == self_ && asked->is_for_node)
    world_.call_here(asked->message, reply{std::move(take_answer)});
  else if (owner == self_)
    world_.ask_here(asked->to, asked->message, reply{std::move(take_answer), asked->done.caller()});
  else if (owner == node_id{})
    take_answer(no_owner(shard));
  else if (asked->is_for_node)
    send_request(owner, verb::call, pack(blob{asked->message}), std::move(take_answer));
  else
    send_request(owner, verb::ask,
                 pack_list(asked->to.kind, asked->to.key, blob{asked->message}, asked->done.abandoned()),
                 std::move(take_answer));
}

void router::tell(address to, std::string message) {
  const auto known = state();
  const node_id owner = known ? (*known)[shard_of(to.key)].owner() : self_;
  if (owner == self_)
    world_.ask_here(std::move(to), std::move(message), {});
  else
    world_.send(owner, pack_list(verb::tell, 0, raw{pack_list(to.kind, to.key, blob{message})}));
}

void router::call(node_id peer, std::string_view asked, reply done) {
  if (peer == self_)
    return world_.call_here(asked, std::move(done));
  send_request(peer, verb::call, pack(blob{asked}), [done = std::move(done)](answer outcome) mutable {
    done(outcome ? std::move(outcome) : answer{final_form(outcome.error())});
  });
}

void router::write(write_batch batch, front::written then) {
  const std::size_t items = batch.count();
  attempt(std::make_shared<errand>(std::move(then), items),
          std::make_shared<part>(std::make_shared<const write_batch>(std::move(batch))));
}

void router::attempt(const std::shared_ptr<errand>& whole, const std::shared_ptr<part>& piece) {
  const write_batch& batch = *piece->batch;
  const auto known = state();
  if (!known)
    return take_outcome(whole, piece, no_owner(batch.shard(0)));
  const auto owner_of = [&](std::size_t index) { return (*known)[batch.shard(index)].owner(); };
  std::size_t same = 1;
  while (same < batch.count() && owner_of(same) == owner_of(0))
    ++same;
  if (same == batch.count())
    return write_at(owner_of(0), whole, piece);

  std::map<node_id, std::pair<write_batch, std::vector<std::uint32_t>>> shares;
  for (std::uint32_t index = 0; index < batch.count(); ++index) {
    auto& [items, places] = shares[owner_of(index)];
    items.add_from(batch, index);
    places.push_back(piece->places.empty() ? index : piece->places[index]);
  }
  if (piece->places.empty())
    whole->verdicts.resize(batch.count());
  for (auto& [owner, share] : shares)
    write_at(owner, whole,
             std::make_shared<part>(std::make_shared<const write_batch>(std::move(share.first)),
                                    std::move(share.second), piece->deadline));
}

void router::write_at(node_id owner, const std::shared_ptr<errand>& whole, const std::shared_ptr<part>& piece) {
  auto then = [this, whole, piece](result<std::vector<verdict>> outcome) {
    take_outcome(whole, piece, std::move(outcome));
  };
  if (owner == self_)
    return world_.write_here(piece->batch, std::move(then));
  send_request(owner, verb::write, pack(blob{piece->batch->bytes()}), [then](const answer& outcome) {
    if (!outcome)
      return then(outcome.error());
    const auto* first = reinterpret_cast<const verdict*>(outcome->data());
    then(std::vector<verdict>{first, first + outcome->size()});
  });
}

void router::take_outcome(const std::shared_ptr<errand>& whole, const std::shared_ptr<part>& piece,
                          result<std::vector<verdict>> outcome) {
  std::unique_lock lock{whole->mutex};
  whole->failure.note_try(outcome);
  if (!outcome && is_not_now(outcome.error()) && hold(piece->deadline, [this, whole, piece] { attempt(whole, piece); }))
    return;
  if (!outcome)
    whole->failure.add(answer{final_form(outcome.error())});
  else if (piece->places.empty())
    whole->verdicts = std::move(*outcome);
  else
    for (std::size_t index = 0; index < piece->places.size(); ++index)
      whole->verdicts[piece->places[index]] = (*outcome)[index];
  whole->unanswered -= piece->batch->count();
  if (whole->unanswered > 0)
    return;
  lock.unlock();
  const std::optional<error> failure = whole->failure.whole();
  failure ? whole->then(*failure) : whole->then(std::move(whole->verdicts));
}

} // namespace troupe
