#include "runtime/client/split_put.hpp"

#include "runtime/client/requests.hpp"

#include <algorithm>

namespace troupe {
namespace {

/// A pipeline may change an event's user, and its streams keep the order of the batch. Anything else
/// is for a node to refuse as a whole.
value events_to_split(value fields) {
  value events;
  for (const auto [name, content] : fields.members())
    if (name.text() == "events" && events.is_nil())
      events = content;
    else if (name.text() != "history" && !content.is_nil())
      return {};
  return events.size() <= limits::events_per_put ? events : value{};
}

} // namespace

split_put::split_put(value fields, const switchboard& nodes) {
  const instant now = read_steady_clock();
  std::vector<const node_link*> owners;
  std::size_t index = 0;
  for (const value event : events_to_split(fields).items()) {
    const std::optional<shard_id> shard = shard_of_id(event["user"]);
    const node_link* owner = nodes.owner_of(shard, now);
    const auto at = static_cast<std::size_t>(std::ranges::find(owners, owner) - owners.begin());
    if (at == owners.size()) {
      owners.push_back(owner);
      parts_.push_back({shard});
    }
    parts_[at].indexes.push_back(index++);
    parts_[at].events.add().put(event);
  }
}

std::string split_put::take_fields(std::size_t index, value history) {
  return pack_map("history", history, "events", raw{std::exchange(parts_[index].events, {}).as_list()});
}

void split_put::count(const part& sent, value report) {
  accepted_ += report["accepted"].integer();
  duplicates_ += report["duplicates"].integer();
  filtered_ += report["filtered"].integer();
  for (const value each : report["rejected"].items())
    rejected_.emplace(sent.indexes.at(each["index"].natural()), each["message"].text());
  for (const value each : report["warnings"].items())
    warnings_[std::string{each["message"].text()}] += each["count"].integer();
}

std::string split_put::report() const {
  collector whole;
  whole.add().put_all("accepted", accepted_);
  whole.add().put_all("duplicates", duplicates_);
  packer& out = whole.add().put("rejected").list(rejected_.size());
  for (const auto& [index, message] : rejected_)
    out.put_map("index", index, "message", message);
  if (filtered_ > 0)
    whole.add().put_all("filtered", filtered_);
  if (!warnings_.empty())
    whole.add().put("warnings").list(warnings_.size());
  for (const auto& [message, count] : warnings_)
    out.put_map("message", message, "count", count);
  return whole.as_map();
}

std::optional<answer> split_put::add(std::size_t index, const answer& outcome) {
  failure_.add(outcome);
  if (outcome)
    count(parts_[index], value{*outcome});
  if (++answered_ < parts_.size())
    return std::nullopt;
  const std::optional<error> failure = failure_.whole();
  return failure ? answer{*failure} : answer{report()};
}

} // namespace troupe
