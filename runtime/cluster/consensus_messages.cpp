// How the raft library's messages are packed for a peer, and given to it from one.

#include "runtime/cluster/consensus.hpp"
#include "runtime/cluster/raft_library.hpp"

namespace troupe {
namespace {

constexpr unsigned char message_version = 2;

} // namespace

void consensus::queue(const raft_message& message) {
  packer out;
  out.list(2).put(static_cast<int>(message.type));
  switch (message.type) {
  case RAFT_APPEND_ENTRIES: {
    const raft_append_entries& sent = message.append_entries;
    out.list(5).put_all(sent.term, sent.prev_log_index, sent.prev_log_term, sent.leader_commit).list(sent.n_entries);
    for (std::uint64_t index = sent.prev_log_index + 1; index <= sent.prev_log_index + sent.n_entries; ++index)
      out.put_list(log_.at(index).term, log_.at(index).type, blob{log_.at(index).bytes});
    break;
  }
  case RAFT_APPEND_ENTRIES_RESULT: {
    const raft_append_entries_result& sent = message.append_entries_result;
    out.put_list(sent.term, sent.rejected, sent.last_log_index);
    break;
  }
  case RAFT_REQUEST_VOTE: {
    const raft_request_vote& sent = message.request_vote;
    out.put_list(sent.term, sent.last_log_index, sent.last_log_term, sent.pre_vote, sent.disrupt_leader);
    break;
  }
  case RAFT_REQUEST_VOTE_RESULT: {
    const raft_request_vote_result& sent = message.request_vote_result;
    out.put_list(sent.term, sent.vote_granted, sent.pre_vote);
    break;
  }
  case RAFT_INSTALL_SNAPSHOT: out.put_list(message.install_snapshot.term, raw{pack_snapshot(snapshot_)}); break;
  case RAFT_TIMEOUT_NOW:
    out.put_list(message.timeout_now.term, message.timeout_now.last_log_index, message.timeout_now.last_log_term);
    break;
  }
  outbox.emplace_back(node_id{message.server_id}, out.take());
}

void consensus::receive(node_id from, value message, instant now) {
  now_ = now;
  const std::string address = address_of(from);
  raft_message received{
      static_cast<raft_message_type>(message.item(0).integer()), static_cast<raft_id>(from), address.c_str(), {}};
  const value fields = message.item(1);
  const auto number = [&](std::size_t index) { return fields.item(index).natural(); };
  switch (received.type) {
  case RAFT_APPEND_ENTRIES: return receive_entries(received, fields);
  case RAFT_INSTALL_SNAPSHOT: return receive_snapshot(received, fields);
  case RAFT_APPEND_ENTRIES_RESULT: {
    raft_index confirmed = 0;
    const bool denies =
        raft_match_index(raft_.get(), received.server_id, &confirmed) == 0 && number(1) > 0 && number(2) < confirmed;
    if (denials& so_far = denials_[from]; !denies)
      so_far = {};
    else if (now >= so_far.last + 100ms)
      so_far = {so_far.count + 1, now};
    received.append_entries_result = {message_version, number(0), number(1), number(2), 0, 0};
    break;
  }
  case RAFT_REQUEST_VOTE:
    received.request_vote = {
        message_version,         number(0), received.server_id, number(1), number(2), fields.item(4).boolean(),
        fields.item(3).boolean()};
    return receive_vote_request(received);
  case RAFT_TIMEOUT_NOW: received.timeout_now = {0, number(0), number(1), number(2)}; break;
  case RAFT_REQUEST_VOTE_RESULT:
    received.request_vote_result = {message_version,          number(0), fields.item(1).boolean(),
                                    fields.item(2).boolean(), 0,         0};
    break;
  default: return;
  }
  step_message(received);
}

void consensus::step_message(raft_message& message) {
  raft_event event{.type = RAFT_RECEIVE};
  event.receive.message = &message;
  step(event);
}

void consensus::receive_vote_request(raft_message& message) {
  // The library votes only if its own log makes it a voter. But a candidate may need the vote of
  // one that has yet to hear of its promotion, and then nobody could be elected to tell it.
  const std::span all{raft_->configuration.servers, raft_->configuration.n};
  const auto self = std::find_if(all.begin(), all.end(), [&](const raft_server& each) { return each.id == raft_->id; });
  if (self == all.end() || self->role == RAFT_VOTER)
    return step_message(message);
  // Nor does it ever time out, which is how a voter forgets a leader that has gone.
  if (raft_->state == RAFT_FOLLOWER && now_ >= last_led_ + election_ms * 1ms)
    raft_->follower_state.current_leader.id = 0;
  self->role = RAFT_VOTER;
  step_message(message);
  self->role = RAFT_STANDBY;
}

void consensus::receive_entries(raft_message& message, value fields) {
  last_led_ = now_;
  raft_append_entries& sent = message.append_entries;
  sent = {0,
          fields.item(0).natural(),
          fields.item(1).natural(),
          fields.item(2).natural(),
          fields.item(3).natural(),
          nullptr,
          0};
  // The library files a change of servers under the index of the first entry in its message, and
  // must have heard that the change before it is committed. So each entry goes in by itself, after
  // a message with none.
  // It also denies having an entry that it has compacted, so what is committed here is skipped.
  std::uint64_t index = sent.prev_log_index;
  if (index < applied_.index) {
    sent.prev_log_index = applied_.index;
    sent.prev_log_term = applied_.term;
  }
  step_message(message);
  for (const value each : fields.item(4).items()) {
    if (++index <= sent.prev_log_index)
      continue;
    if (sent.prev_log_index > applied_.index &&
        !(log_.contains(sent.prev_log_index) && log_.at(sent.prev_log_index).term == sent.prev_log_term))
      return;
    raft_entry next{each.item(0).natural(), static_cast<raft_entry_type>(each.item(1).integer()),
                    buffer_of(each.item(2).text()), raft_malloc(1)};
    sent.entries = &next;
    sent.n_entries = 1;
    step_message(message);
    sent.prev_log_index += 1;
    sent.prev_log_term = next.term;
  }
}

void consensus::receive_snapshot(raft_message& message, value fields) {
  snapshot sent = read_snapshot(fields.item(1));
  message.install_snapshot = {0,           fields.item(0).natural(),     sent.index,
                              sent.term,   decode_servers(sent.servers), sent.servers_index,
                              {nullptr, 0}};
  const std::uint64_t had = raft_->trail.snapshot.index;
  step_message(message);
  if (raft_->trail.snapshot.index != had)
    install(std::move(sent));
}

} // namespace troupe
