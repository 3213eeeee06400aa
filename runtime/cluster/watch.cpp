#include "runtime/cluster/watch.hpp"

namespace troupe {
namespace {

using tenures = std::map<node_id, std::uint64_t>;

void put_tenures(packer& out, const tenures& shuns) {
  out.map(shuns.size());
  for (const auto& [id, tenure] : shuns)
    out.put_all(id, tenure);
}

tenures tenures_in(value packed) {
  tenures shuns;
  for (const auto [id, tenure] : packed.members())
    shuns[enum_of<node_id>(id)] = tenure.natural();
  return shuns;
}

bool covers(const tenures& shuns, node_id id, std::uint64_t tenure) {
  const auto found = shuns.find(id);
  return found != shuns.end() && found->second >= tenure;
}

} // namespace

heartbeat heartbeat::read(value packed) {
  return {instant{instant::duration{packed.item(0).integer()}},
          packed.item(1).natural(),
          packed.item(2).natural(),
          packed.item(3).natural(),
          nodes_in(packed.item(4)),
          tenures_in(packed.item(5))};
}

std::string heartbeat::packed() const {
  packer out;
  put_nodes(out.list(6).put_all(sent.time_since_epoch().count(), tenure, voters_index, applied), hears);
  put_tenures(out, shuns);
  return out.take();
}

watch::watch(node_id self, std::string_view stored_shuns, instant now)
    : self_{self}, shuns_{tenures_in(stored_shuns.empty() ? value{} : value{stored_shuns})}, waiting_since_{now},
      voters_since_{now}, last_tick_{now} {}

std::string watch::packed_shuns() const {
  packer out;
  put_tenures(out, shuns_);
  return out.take();
}

void watch::set_voters(node_list voters, std::uint64_t index, instant now) {
  // A new leader may put other voters at the same index.
  if (index == voters_index_ && voters == voters_)
    return;
  voters_ = std::move(voters);
  voters_index_ = index;
  waiting_since_ = voters_since_ = now;
}

bool watch::tick(const cluster_state& state, instant now) {
  // After a pause of its own, the silence of the others says nothing about them.
  if (now > std::exchange(last_tick_, now) + timing::lease / 2)
    waiting_since_ = now;
  std::erase_if(peers_,
                [&](const auto& entry) { return state.find(entry.first) == nullptr && !hears(entry.first, now); });
  bool has_news = false;
  for (const cluster_member& each : state.members) {
    if (each.id == self_ || !each.is_up() || !has(voters_, self_) || covers(shuns_, each.id, each.tenure))
      continue;
    // A member that has only now come up gets a whole lease in which to be heard.
    peer& known = peers_[each.id];
    if (std::exchange(known.tenure, each.tenure) != each.tenure)
      known.answered = now;
    if (now >= std::max(known.answered, waiting_since_) + timing::lease) {
      shuns_[each.id] = each.tenure;
      has_news = true;
    }
  }
  return has_news;
}

heartbeat watch::beat(const cluster_state& state, instant now) const {
  const cluster_member* self = state.find(self_);
  heartbeat made{now, self != nullptr && self->is_up() ? self->tenure : 0, voters_index_, state.index};
  for (const auto& entry : peers_)
    if (hears(entry.first, now))
      made.hears.push_back(entry.first);
  // A lease that was counted on other voters may last until then.
  if (now >= voters_since_ + timing::lease)
    for (const cluster_member& each : state.members)
      if (covers(shuns_, each.id, each.tenure))
        made.shuns[each.id] = each.tenure;
  return made;
}

bool watch::hear(node_id from, heartbeat received, const cluster_state& state, instant now) {
  peer& sender = peers_[from];
  const cluster_member* member = state.find(from);
  // One that cannot hear us gets no lease from our answers, so it must not be kept as if it did.
  const bool answers = member != nullptr && received.tenure >= member->tenure && received.tenure > 0 &&
                       !covers(shuns_, from, received.tenure) && received.voters_index >= voters_index_ &&
                       has(received.hears, self_);
  sender.last = std::move(received);
  sender.heard = now;
  sender.answered = answers ? now : sender.answered;
  return answers;
}

void watch::take_answer(node_id from, instant sent) {
  instant& latest = peers_[from].their_answer;
  latest = std::max(latest, sent);
}

instant watch::lease_end() const {
  std::vector<instant> ends;
  for (const node_id voter : voters_) {
    const auto found = peers_.find(voter);
    ends.push_back(voter == self_          ? never
                   : found == peers_.end() ? instant::min()
                                           : found->second.their_answer + timing::usable_lease);
  }
  std::sort(ends.begin(), ends.end(), std::greater{});
  return ends.empty() ? instant::min() : ends[ends.size() / 2];
}

bool watch::hears(node_id peer_id, instant now) const { return last_beat(peer_id, now) != nullptr; }

const heartbeat* watch::last_beat(node_id peer_id, instant now) const {
  const auto found = peers_.find(peer_id);
  return found != peers_.end() && now < found->second.heard + timing::lease / 2 ? &found->second.last : nullptr;
}

bool watch::may_evict(const cluster_member& subject) const {
  const auto shuns_it = [&](node_id voter) {
    if (voter == self_)
      return last_tick_ >= voters_since_ + timing::lease && covers(shuns_, subject.id, subject.tenure);
    const auto found = peers_.find(voter);
    return found != peers_.end() && found->second.last.voters_index == voters_index_ &&
           covers(found->second.last.shuns, subject.id, subject.tenure);
  };
  return static_cast<std::size_t>(std::count_if(voters_.begin(), voters_.end(), shuns_it)) > voters_.size() / 2;
}

bool watch::is_shunned(const cluster_member& self, instant now) const {
  return std::any_of(voters_.begin(), voters_.end(), [&](node_id voter) {
    const heartbeat* last = last_beat(voter, now);
    return last != nullptr && has(last->hears, self_) && covers(last->shuns, self_, self.tenure);
  });
}

} // namespace troupe
