#include "runtime/shard/sweeper.hpp"

namespace troupe {
namespace {

constexpr int entities_a_step = 32;
constexpr std::size_t most_storing = 256;

} // namespace

void sweeper::begin(instant now) {
  // The longest overdue, or one whose sweeps take longer than its period would keep out the rest.
  std::pair<instant, kind_id> next{never, {}};
  for (const kind& each : node_.kinds)
    if (const auto period = each.sweep_period != nullptr ? each.sweep_period(actors_.defs()) : std::nullopt)
      next =
          std::min(next, {last_sweeps_.contains(each.id) ? last_sweeps_[each.id] + *period : instant::min(), each.id});
  if (next.first > now || !actors_.serves_any())
    return;
  last_sweeps_[kind_ = next.second] = now;
  portions_.clear();
  for (std::size_t index = actors_.shards().first; index < actors_.shards().end; ++index)
    portions_.push_back({shard_at(index)});
  rest_ = portions_;
}

void sweeper::look() {
  is_looking_ = true;
  const std::span<const portion> before = rest_;
  auto taken = actors_.take_cut(kind_, rest_);
  std::vector<bool> is_served;
  for (const portion& each : before.first(taken->portions.size()))
    is_served.push_back(actors_.serves(each.shard));
  node_.readers.post([this, taken = std::move(taken), is_served = std::move(is_served)] {
    std::vector<std::string> overdue;
    std::vector<std::string> empty_heads;
    const auto note_damage = [this](const damage& problem) {
      node_.is_damaged = true;
      node_.problems.add(problem.what());
    };
    const auto note_overdue = [&](entity& logic, context& host) {
      if (logic.is_overdue(host))
        overdue.push_back(host.key());
      return true;
    };
    for (std::size_t index = 0; index < is_served.size(); ++index) {
      const cut_view::limits limits{.on_damage = note_damage, .is_open = is_served[index]};
      cut_view entities{*taken, index, limits};
      try {
        entities.each(
            {}, [&](std::string_view, stamp) { return limits.is_open; }, note_overdue);
      } catch (const std::exception& problem) {
        if (limits.is_open)
          node_.problems.add(
              fmt::format("shard {} could not be swept: {}", index_of(entities.shard()), problem.what()));
      }
      empty_heads.insert(empty_heads.end(), entities.empty_heads.begin(), entities.empty_heads.end());
    }
    post_([this, overdue = std::move(overdue), empty_heads = std::move(empty_heads)]() mutable {
      overdue_ = std::move(overdue);
      empty_heads_ = std::move(empty_heads);
      is_looking_ = false;
    });
  });
}

void sweeper::drop_head(const std::string& key) {
  if (trimmed_.empty() || actors_.find(address_in(key)) != nullptr || shelf_.has_pending(key))
    return;
  // An empty head still says which journal items to skip, until none of them is left.
  if (const auto stored = shelf_.get(key))
    if (const snapshot_head head = snapshot_head::read(*stored);
        head.state.empty() && head.place.at <= trimmed_[index_of(shard_in(key))].at)
      shelf_.put(key, {});
}

bool sweeper::step(instant now) {
  for (int left = entities_a_step; !overdue_.empty() || !empty_heads_.empty(); --left) {
    if (left == 0 || actors_.storing() >= most_storing || shelf_.is_full())
      return left == 0;
    std::vector<std::string>& list = overdue_.empty() ? empty_heads_ : overdue_;
    std::string key = std::move(list.back());
    list.pop_back();
    if (&list == &empty_heads_)
      drop_head(key);
    else if (actors_.serves(shard_of(key)))
      actors_.run(address{kind_, std::move(key)}, [](entity& logic, context& host) { logic.attend(host); });
    if (&list == &empty_heads_ && list.empty())
      shelf_.flush();
  }
  if (rest_.empty() && !is_looking_)
    begin(now);
  if (!rest_.empty() && !is_looking_)
    look();
  return false;
}

} // namespace troupe
