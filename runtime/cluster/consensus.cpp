#include "runtime/cluster/consensus.hpp"

#include "runtime/store/database.hpp"
#include "schemas/seal.hpp"

// The header's one use of what C++ lacks is in its checks of its own layout.
#define static_assert(...) static_assert(true) // NOLINT(clang-diagnostic-keyword-macro)
extern "C" {
#include <raft.h>
}
#undef static_assert

static_assert(RAFT_VERSION_NUMBER >= 2200, "raft before 0.22 can lose committed entries");

namespace troupe {
namespace {

constexpr unsigned election_ms = 250;
constexpr unsigned heartbeat_ms = 50;
constexpr unsigned trailing_entries = 8;
constexpr unsigned char message_version = 2;

const std::string vote_key = "rv";
const std::string state_key = "rs";
const std::string entry_prefix = "rl";

std::string entry_key(std::uint64_t index) { return entry_prefix + sortable(index, 8); }
std::string address_of(node_id id) { return std::to_string(static_cast<std::uint64_t>(id)); }
raft_time raft_time_of(instant time) { return static_cast<raft_time>(time.time_since_epoch() / 1ms); }
raft_buffer buffer_of(std::string_view bytes) { return {const_cast<char*>(bytes.data()), bytes.size()}; }
std::string text_of(raft_buffer buffer) { return {static_cast<const char*>(buffer.base), buffer.len}; }

void check(int status) {
  if (status != 0)
    throw damage{fmt::format("the cluster's log is inconsistent: {}", raft_strerror(status))};
}

std::string encode(const std::vector<consensus::server>& servers) {
  raft_configuration list;
  raft_configuration_init(&list);
  for (const auto& [id, votes] : servers)
    check(raft_configuration_add(&list, static_cast<raft_id>(id), address_of(id).c_str(),
                                 votes ? RAFT_VOTER : RAFT_STANDBY));
  raft_buffer buffer{};
  check(raft_configuration_encode(&list, &buffer));
  std::string bytes = text_of(buffer);
  raft_free(buffer.base);
  raft_configuration_close(&list);
  return bytes;
}

/// The library takes the result over.
raft_configuration decode(std::string_view bytes) {
  raft_configuration list;
  const raft_buffer buffer = buffer_of(bytes);
  check(raft_configuration_decode(&buffer, &list));
  return list;
}

} // namespace

consensus::snapshot consensus::read_snapshot(value packed) {
  return {packed.item(0).natural(), packed.item(1).natural(), packed.item(2).natural(),
          std::string{packed.item(3).text()}, std::string{packed.item(4).text()}};
}

std::string consensus::pack_snapshot(const snapshot& taken) {
  return pack_list(taken.index, taken.term, taken.servers_index, blob{taken.servers}, blob{taken.state});
}

void consensus::forget(stored_values& stored) {
  for (auto& [key, content] : stored)
    if (key.starts_with('r'))
      content.clear();
}

void consensus::found(stored_values& stored, node_id self, const cluster_state& state) {
  forget(stored);
  stored[vote_key] = pack_list(1, 0);
  stored[state_key] = pack_snapshot({state.index, 1, state.index, encode({{self, true}}), state.packed()});
}

std::vector<consensus::decision> consensus::read_all(const stored_values& stored) {
  const auto found = stored.find(state_key);
  if (found == stored.end())
    return {};
  snapshot first = read_snapshot(value{found->second});
  std::vector<decision> all{{first.index, std::move(first.state), true}};
  for (auto at = stored.upper_bound(entry_key(first.index)); at != stored.end() && at->first.starts_with(entry_prefix);
       ++at)
    if (const value held{at->second}; held.item(1).integer() == RAFT_COMMAND)
      all.push_back({detail::big_endian<std::uint64_t>(&at->first[2]), std::string{held.item(2).text()}});
  return all;
}

consensus::consensus(node_id self, const stored_values& stored, instant now, unsigned seed)
    : self_{self}, raft_{std::make_unique<raft>()}, now_{now} {
  check(raft_init(raft_.get(), nullptr, nullptr, static_cast<raft_id>(self), address_of(self).c_str()));
  raft_seed(raft_.get(), seed);
  raft_set_pre_vote(raft_.get(), true);
  raft_set_election_timeout(raft_.get(), election_ms);
  raft_set_heartbeat_timeout(raft_.get(), heartbeat_ms);
  raft_set_install_snapshot_timeout(raft_.get(), 1000);

  raft_event event{.type = RAFT_START};
  event.start = {};
  std::vector<raft_entry> entries;
  for (const auto& [key, content] : stored) {
    const value held = content.empty() ? value{} : value{content};
    if (held.is_nil())
      continue;
    if (key == vote_key) {
      event.start.term = held.item(0).natural();
      event.start.voted_for = held.item(1).natural();
    } else if (key == state_key) {
      snapshot_ = read_snapshot(held);
    } else if (key.starts_with(entry_prefix)) {
      const entry& added = log_[detail::big_endian<std::uint64_t>(&key[2])] = {
          held.item(0).natural(), static_cast<int>(held.item(1).integer()), std::string{held.item(2).text()}};
      entries.push_back({added.term, static_cast<raft_entry_type>(added.type), buffer_of(added.bytes), nullptr});
    }
  }
  raft_snapshot_metadata metadata{};
  if (snapshot_.index > 0) {
    metadata = {snapshot_.index, snapshot_.term, decode(snapshot_.servers), snapshot_.servers_index};
    event.start.metadata = &metadata;
    applied_ = {snapshot_.index, snapshot_.term, snapshot_.servers_index, snapshot_.servers};
    decided.push_back({snapshot_.index, snapshot_.state, true});
  }
  event.start.start_index = log_.empty() ? snapshot_.index + 1 : log_.begin()->first;
  event.start.entries = entries.data();
  event.start.n_entries = static_cast<unsigned>(entries.size());
  step(event);
}

consensus::~consensus() { raft_close(raft_.get(), nullptr); }

void consensus::step(raft_event& event) {
  event.time = raft_time_of(now_);
  raft_update update{};
  check(raft_step(raft_.get(), &event, &update));
  const auto has = [&](unsigned flag) { return (update.flags & flag) != 0; };
  if (has(RAFT_UPDATE_CURRENT_TERM) || has(RAFT_UPDATE_VOTED_FOR))
    writes[vote_key] = pack_list(raft_current_term(raft_.get()), raft_voted_for(raft_.get()));
  if (has(RAFT_UPDATE_ENTRIES))
    store_entries(update);
  if (has(RAFT_UPDATE_MESSAGES))
    for (const raft_message& message : std::span{update.messages.batch, update.messages.n})
      queue(message);

  // Nothing leaves before the writes are synced, so the library may take them as synced already.
  if (has(RAFT_UPDATE_ENTRIES)) {
    raft_event stored{.type = RAFT_PERSISTED_ENTRIES};
    stored.persisted_entries.index = log_.rbegin()->first;
    step(stored);
  }
  if (has(RAFT_UPDATE_SNAPSHOT)) {
    raft_event stored{.type = RAFT_PERSISTED_SNAPSHOT};
    stored.persisted_snapshot = {update.snapshot.metadata, 0, true};
    step(stored);
  }
  take_committed();
}

void consensus::erase_entries(std::uint64_t first, std::uint64_t end) {
  for (auto at = log_.lower_bound(first); at != log_.end() && at->first < end; at = log_.erase(at))
    writes[entry_key(at->first)].clear();
}

void consensus::store_entries(const raft_update& update) {
  std::uint64_t index = update.entries.index;
  erase_entries(index, ~0ULL);
  for (const raft_entry& each : std::span{update.entries.batch, update.entries.n}) {
    const entry& added = log_[index] = {each.term, each.type, text_of(each.buf)};
    writes[entry_key(index++)] = pack_list(added.term, added.type, blob{added.bytes});
  }
  raft_free(update.entries.batch->batch);
}

void consensus::take_committed() {
  while (applied_.index < raft_commit_index(raft_.get()) && log_.contains(applied_.index + 1)) {
    const entry& next = log_.at(++applied_.index);
    applied_.term = next.term;
    decided.push_back({applied_.index, next.type == RAFT_COMMAND ? next.bytes : ""});
    if (next.type != RAFT_CHANGE)
      continue;
    applied_.servers = next.bytes;
    applied_.servers_index = applied_.index;
    raft_event event{.type = RAFT_CONFIGURATION};
    event.configuration = {applied_.index, decode(next.bytes)};
    step(event);
  }
}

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

void consensus::hand_over(node_id to) {
  if (!is_steady_leader())
    return;
  raft_event event{.type = RAFT_TRANSFER};
  event.transfer.server_id = static_cast<raft_id>(to);
  step(event);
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
  message.install_snapshot = {
      0, fields.item(0).natural(), sent.index, sent.term, decode(sent.servers), sent.servers_index, {nullptr, 0}};
  const std::uint64_t had = raft_->trail.snapshot.index;
  step_message(message);
  if (raft_->trail.snapshot.index == had)
    return;
  erase_entries(0, ~0ULL);
  snapshot_ = std::move(sent);
  writes[state_key] = pack_snapshot(snapshot_);
  applied_ = {snapshot_.index, snapshot_.term, snapshot_.servers_index, snapshot_.servers};
  decided.push_back({snapshot_.index, snapshot_.state, true});
}

void consensus::tick(instant now) {
  now_ = now;
  if (raft_time_of(now) >= raft_timeout(raft_.get())) {
    raft_event event{.type = RAFT_TIMEOUT};
    step(event);
  }
  // An entry of its own term, without which a leader may not change the servers.
  if ((log_.empty() ? snapshot_.term : log_.rbegin()->second.term) < raft_current_term(raft_.get()))
    submit({});
}

void consensus::append(int type, std::string_view bytes) {
  if (leader() != self_ || raft_transferee(raft_.get()) != 0)
    return;
  raft_entry added{raft_current_term(raft_.get()), static_cast<raft_entry_type>(type), buffer_of(bytes),
                   raft_malloc(1)};
  raft_event event{.type = RAFT_SUBMIT};
  event.submit = {&added, 1};
  step(event);
}

void consensus::submit(std::string_view command) { append(RAFT_COMMAND, command); }

void consensus::reconfigure(const std::vector<server>& wanted) {
  if (is_steady_leader())
    append(RAFT_CHANGE, encode(wanted));
}

void consensus::compact(std::string state) {
  if (applied_.index <= snapshot_.index)
    return;
  snapshot_ = applied_;
  snapshot_.state = std::move(state);
  writes[state_key] = pack_snapshot(snapshot_);
  raft_event event{.type = RAFT_SNAPSHOT};
  event.snapshot = {{snapshot_.index, snapshot_.term, decode(snapshot_.servers), snapshot_.servers_index},
                    trailing_entries};
  step(event);
  erase_entries(0, snapshot_.index + 1 - std::min<std::uint64_t>(snapshot_.index, trailing_entries));
}

void consensus::erase_all(stored_values& changes) {
  erase_entries(0, ~0ULL);
  writes[vote_key];
  writes[state_key];
  for (const auto& written : writes)
    changes[written.first].clear();
}

node_id consensus::leader() const {
  if (raft_->state == RAFT_LEADER)
    return self_;
  return node_id{raft_->state == RAFT_FOLLOWER ? raft_->follower_state.current_leader.id : 0};
}

std::vector<consensus::server> consensus::servers() const {
  std::vector<server> all;
  for (const raft_server& each : std::span{raft_->configuration.servers, raft_->configuration.n})
    all.push_back({node_id{each.id}, each.role == RAFT_VOTER});
  return all;
}

std::uint64_t consensus::servers_index() const {
  return std::max(raft_->configuration_uncommitted_index, raft_->configuration_committed_index);
}

bool consensus::is_steady_leader() const {
  return leader() == self_ && applied_.term == raft_->current_term && raft_->configuration_uncommitted_index == 0 &&
         raft_transferee(raft_.get()) == 0;
}

} // namespace troupe
