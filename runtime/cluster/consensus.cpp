#include "runtime/cluster/consensus.hpp"

#include "runtime/cluster/raft_library.hpp"
#include "runtime/store/database.hpp"

namespace troupe {
namespace {

constexpr unsigned heartbeat_ms = 50;
constexpr unsigned trailing_entries = 8;

const std::string vote_key = "rv";
const std::string state_key = "rs";
const std::string entry_prefix = "rl";

std::string entry_key(std::uint64_t index) { return entry_prefix + sortable(index, 8); }
raft_time raft_time_of(instant time) { return static_cast<raft_time>(time.time_since_epoch() / 1ms); }
std::string text_of(raft_buffer buffer) { return {static_cast<const char*>(buffer.base), buffer.len}; }

std::string encode_servers(const std::vector<consensus::server>& servers) {
  raft_configuration list;
  raft_configuration_init(&list);
  for (const auto& [id, votes] : servers)
    check_raft(raft_configuration_add(&list, static_cast<raft_id>(id), address_of(id).c_str(),
                                      votes ? RAFT_VOTER : RAFT_STANDBY));
  raft_buffer buffer{};
  check_raft(raft_configuration_encode(&list, &buffer));
  std::string bytes = text_of(buffer);
  raft_free(buffer.base);
  raft_configuration_close(&list);
  return bytes;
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
  stored[state_key] = pack_snapshot({state.index, 1, state.index, encode_servers({{self, true}}), state.packed()});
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
  check_raft(raft_init(raft_.get(), nullptr, nullptr, static_cast<raft_id>(self), address_of(self).c_str()));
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
    metadata = {snapshot_.index, snapshot_.term, decode_servers(snapshot_.servers), snapshot_.servers_index};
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
  check_raft(raft_step(raft_.get(), &event, &update));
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
    event.configuration = {applied_.index, decode_servers(next.bytes)};
    step(event);
  }
}

void consensus::hand_over(node_id to) {
  if (!is_steady_leader())
    return;
  raft_event event{.type = RAFT_TRANSFER};
  event.transfer.server_id = static_cast<raft_id>(to);
  step(event);
}

void consensus::install(snapshot sent) {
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
    append(RAFT_CHANGE, encode_servers(wanted));
}

void consensus::compact(std::string state) {
  if (applied_.index <= snapshot_.index)
    return;
  snapshot_ = applied_;
  snapshot_.state = std::move(state);
  writes[state_key] = pack_snapshot(snapshot_);
  raft_event event{.type = RAFT_SNAPSHOT};
  event.snapshot = {{snapshot_.index, snapshot_.term, decode_servers(snapshot_.servers), snapshot_.servers_index},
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
