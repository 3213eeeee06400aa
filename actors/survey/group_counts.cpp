#include "actors/survey/group_counts.hpp"

#include "schemas/filter.hpp"
#include "schemas/limits.hpp"
#include "schemas/text.hpp"

namespace troupe {
namespace {

bool is_key_before(std::string_view left, std::string_view right) {
  sequence one{left};
  sequence other{right};
  while (!one.done() && !other.done())
    if (const auto order = compare(one.take(), other.take()); !std::is_eq(order))
      return std::is_lt(order);
  return one.done() && other.done() ? left < right : !other.done();
}

} // namespace

group_counts::figures& group_counts::group(std::string_view key) {
  const auto [found, is_new] = groups_.try_emplace(absl::string_view{key.data(), key.size()});
  bytes_ += is_new ? key.size() : 0;
  if (groups_.size() > limits::groups || bytes_ > limits::request_bytes)
    refuse("there are more than {} groups, or {} of them; ask about less", limits::groups,
           format_bytes(limits::request_bytes));
  return found->second;
}

void group_counts::add(std::string_view key) {
  figures& own = group(key);
  ++own.count;
  own.users += std::exchange(own.last_user, user_) != user_ ? 1U : 0U;
}

void group_counts::merge(value packed) {
  for (const value each : packed.items()) {
    figures& own = group(each.item(0).text());
    own.count += each.item(1).natural();
    own.users += each.item(2).natural();
  }
}

std::string group_counts::packed() const {
  packer out;
  out.list(groups_.size());
  for (const auto& [key, own] : groups_)
    out.put_list(blob{key}, own.count, own.users);
  return out.take();
}

void group_counts::each_top(std::size_t limit,
                            absl::FunctionRef<void(std::string_view key, const figures&)> visit) const {
  std::vector<std::pair<std::string_view, figures>> ranked{groups_.begin(), groups_.end()};
  const auto end = ranked.begin() + static_cast<std::ptrdiff_t>(std::min(limit, ranked.size()));
  std::partial_sort(ranked.begin(), end, ranked.end(), [](const auto& left, const auto& right) {
    return left.second.count != right.second.count ? left.second.count > right.second.count
                                                   : is_key_before(left.first, right.first);
  });
  std::for_each(ranked.begin(), end, [&](const auto& each) { visit(each.first, each.second); });
}

} // namespace troupe
