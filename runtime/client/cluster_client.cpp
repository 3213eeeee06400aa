#include "runtime/client/cluster_client.hpp"

#include "runtime/client/requests.hpp"

#include <algorithm>
#include <thread>

namespace troupe {

cluster_client::cluster_client(rpc_client connected, duration patience, std::stop_token stop)
    : nodes_{std::make_unique<switchboard>(
          std::move(connected),
          client_settings{.patience = patience, .patience_to_connect = 0ms, .stop = std::move(stop)})} {}

void cluster_client::connect(duration patience) {
  for (instant since = read_steady_clock();; std::this_thread::sleep_for(50ms)) {
    const result<node_link*> link = nodes_->choose(std::nullopt);
    if (link)
      return;
    if (link.error().code != error_code::unavailable || !has_patience(since, patience))
      throw refusal{link.error()};
  }
}

void cluster_client::learn_map() {
  connect(nodes_->settings().patience_to_connect);
  if (const answer map = ask("cluster.map"))
    adopt_map(value{*map});
}

std::optional<endpoint> cluster_client::owner_of(std::string_view key) const {
  const node_link* owner = nodes_->owner_of(shard_of(key), read_steady_clock());
  return owner == nullptr ? std::nullopt : owner->address();
}

std::uint64_t cluster_client::send(std::string_view method, std::string_view fields) {
  const std::uint64_t id = queue(method, fields);
  flush();
  return id;
}

std::uint64_t cluster_client::queue(std::string_view method, std::string_view fields) {
  const std::uint64_t id = next_id_++;
  const value content = fields.empty() ? value{} : value{fields};
  const bool is_routed = nodes_->knows_owners() && fields.size() < limits::request_bytes;
  if (method == "auth")
    nodes_->present(content["token"].text());
  if (!is_routed || method != "event.put" || !queue_in_parts(id, content))
    start(id, {std::string{method}, std::string{fields}, is_routed ? shard_for(method, content) : std::nullopt});
  return id;
}

bool cluster_client::queue_in_parts(std::uint64_t id, value fields) {
  const auto whole = std::make_shared<split_put>(fields, *nodes_);
  const value history = fields["history"];
  for (std::size_t part = 0; part < whole->parts().size(); ++part)
    start(next_id_++, {"event.put", whole->take_fields(part, history), whole->parts()[part].shard, whole, id, part});
  return !whole->parts().empty();
}

void cluster_client::start(std::uint64_t id, request made) {
  request& job = open_[id] = std::move(made);
  dispatch(id, job);
}

void cluster_client::dispatch(std::uint64_t id, request& job) {
  const result<node_link*> link = nodes_->choose(job.shard);
  if (!link) {
    const bool goes_on = link.error().code == error_code::unavailable &&
                         has_patience(job.unconnected_since, nodes_->settings().patience_to_connect);
    return goes_on ? try_later(id, job.unconnected_since) : finish(id, link.error());
  }
  job.unconnected_since = never;
  // A program that makes one request has no use for the map.
  if (id > switchboard::first_id)
    nodes_->keep_map_fresh(**link);
  try {
    (*link)->queue(id, job.method, job.fields);
    job.via = *link;
  } catch (const refusal& problem) {
    finish(id, problem.reason());
  }
}

bool cluster_client::has_patience(instant& since, duration patience) const {
  const instant now = read_steady_clock();
  since = std::min(since, now);
  return std::chrono::floor<duration>(now - since) < patience && !nodes_->settings().stop.stop_requested();
}

void cluster_client::try_later(std::uint64_t id, instant failing_since) {
  const instant now = read_steady_clock();
  resting_.emplace(now + std::clamp<instant::duration>((now - failing_since) / 4, 10ms, 250ms), id);
}

void cluster_client::take_answer(std::uint64_t id, node_link& from, answer outcome) {
  const auto found = open_.find(id);
  if (found == open_.end())
    return;
  if (outcome)
    return finish(id, std::move(outcome));
  request& job = found->second;
  job.via = nullptr;
  const error_code code = outcome.error().code;
  if (code == error_code::unavailable) {
    from.avoid();
    nodes_->doubt_map();
  }
  if (!may_send_again(job.method, job.content(), code) || !has_patience(job.failing_since, nodes_->settings().patience))
    return finish(id, std::move(outcome));
  job.may_have_happened |= code == error_code::outcome_unknown && !changes_nothing(job.method);
  try_later(id, job.failing_since);
}

void cluster_client::take_loss(node_link& lost) {
  std::vector<std::uint64_t> ids;
  for (const auto& [id, job] : open_)
    if (job.via == &lost)
      ids.push_back(id);
  std::ranges::sort(ids);
  for (const std::uint64_t id : ids)
    take_answer(id, lost, error{error_code::outcome_unknown, lost.problem().message});
}

void cluster_client::finish(std::uint64_t id, answer outcome) {
  const auto entry = open_.extract(id);
  const request& job = entry.mapped();
  // That the last try did nothing says nothing of the one before.
  if (job.may_have_happened && !outcome && outcome.error().code != error_code::incomplete)
    outcome = error{error_code::outcome_unknown, outcome.error().message, outcome.error().details};
  if (!job.whole)
    finished_.emplace(id, std::move(outcome));
  else if (std::optional<answer> merged = job.whole->add(job.part, outcome))
    finished_.emplace(job.whole_id, std::move(*merged));
}

void cluster_client::work(switchboard::aim wanted) {
  switchboard::news found;
  try {
    found = nodes_->exchange(wanted, resting_.empty() ? never : resting_.begin()->first);
  } catch (const refusal&) {
    open_.clear();
    resting_.clear();
    throw;
  }
  for (auto& [from, got] : found.answers)
    take_answer(got.id, *from, std::move(got.outcome));
  for (node_link* lost : found.losses)
    take_loss(*lost);
  for (const instant now = read_steady_clock(); !resting_.empty() && resting_.begin()->first <= now;) {
    const std::uint64_t id = resting_.extract(resting_.begin()).mapped();
    dispatch(id, open_.at(id));
  }
}

void cluster_client::flush() {
  while (nodes_->has_queued())
    work(switchboard::aim::sending);
}

void cluster_client::wait() {
  if (open_.empty())
    refuse(error_code::outcome_unknown, "the request was given up");
  work(switchboard::aim::receiving);
}

cluster_client::response cluster_client::receive() {
  while (finished_.empty())
    wait();
  auto entry = finished_.extract(finished_.begin());
  return {entry.key(), std::move(entry.mapped())};
}

answer cluster_client::receive(std::uint64_t id) {
  while (true) {
    if (auto entry = finished_.extract(id))
      return std::move(entry.mapped());
    wait();
  }
}

std::string cluster_client::call(std::string_view method, std::string_view fields) {
  return or_throw(ask(method, fields));
}

} // namespace troupe
