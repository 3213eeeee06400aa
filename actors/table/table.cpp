#include "actors/table/table.hpp"

#include "schemas/limits.hpp"

namespace troupe {
namespace {

/// A node that starts with a new file loads it while lookups are already coming.
constexpr duration load_patience = 20s;
constexpr std::size_t most_waiting_lookups = 256;

} // namespace

void for_each_cell(value columns, value row, absl::FunctionRef<void(std::string_view column, value cell)> visit) {
  for (const auto [column, cell] : row.members())
    if (!cell.is_nil())
      visit(column.text(), cell);
  auto column = columns.items();
  for (auto cell = row.items(); cell != nullptr && column != nullptr; ++cell, ++column)
    if (!(*cell).is_nil())
      visit((*column).text(), *cell);
}

void table::version::start(std::optional<std::uint64_t> of, std::int64_t count) {
  rows.clear();
  digest = of;
  part_count = count;
  parts.clear();
  columns = pack_list();
  is_adopted = false;
}

void table::restore(std::string_view state) {
  sequence saved{state};
  for (version& each : versions_) {
    const value digest = saved.take();
    each.start(digest.is_nil() ? std::nullopt : std::optional{digest.natural()}, saved.take().integer());
    for (const value part : saved.take().items())
      each.parts.insert(part.integer());
    each.columns = saved.take().packed();
    each.is_adopted = saved.take().boolean();
    each.rows.restore(saved.take());
  }
}

void table::save(context& host, snapshot& out) {
  for (version& each : versions_) {
    out.state.put_all(each.digest, each.part_count, std::vector(each.parts.begin(), each.parts.end()),
                      raw{each.columns}, each.is_adopted);
    each.rows.save(host, out);
  }
}

table::version* table::find(std::uint64_t digest) {
  return versions_[0].digest == digest   ? &versions_.front()
         : versions_[1].digest == digest ? &versions_.back()
                                         : nullptr;
}

table::version& table::make_room(std::uint64_t digest, std::int64_t count, std::optional<std::uint64_t> in_use) {
  if (version* known = find(digest))
    return *known;
  const auto worth = [&](const version& each) {
    return std::tuple{each.digest && each.digest == in_use, each.is_adopted, each.digest.has_value()};
  };
  version& spare = worth(versions_[0]) <= worth(versions_[1]) ? versions_[0] : versions_[1];
  spare.start(digest, count);
  return spare;
}

verdict table::apply(context& host, std::string_view item) {
  const value given{item};
  const std::uint64_t digest = given.item(1).natural();
  const auto type = enum_of<table_item>(given.item(0));
  version* target = type == table_item::part
                        ? &make_room(digest, given.item(3).item(1).integer(), given.item(2).natural())
                    : digest == 0 ? &make_room(0, 0, std::nullopt)
                                  : find(digest);
  if (target == nullptr || (type != table_item::part && !target->is_complete()))
    return verdict::expired;
  if (type == table_item::adopt) {
    // If that file ever comes back, the changes that were made to it must not.
    for (version& each : versions_)
      if (&each != target && each.is_adopted)
        each.start(std::nullopt, 0);
    target->is_adopted = true;
    return verdict::applied;
  }
  if (type == table_item::part && !target->parts.insert(given.item(3).item(0).integer()).second)
    return verdict::repeated;
  if (type == table_item::part)
    target->columns = given.item(3).item(2).packed();
  for (const auto [name, row] : (type == table_item::part ? given.item(3).item(3) : given.item(2)).members()) {
    const row_key key{rank_of_key(name.text()), name.text()};
    if (row.is_nil())
      target->rows.erase(host, key);
    else
      target->rows.put(host, {key, row.packed()});
  }
  if (!waiters_.empty())
    host.wake_at(host.now().steady);
  return verdict::applied;
}

std::optional<std::string> table::look_up(context& host, value message) {
  // Its node may not have heard of a newer version yet, or this one may not.
  const std::uint64_t digest = message.item(1).natural();
  const auto current = host.defs().tables.find(host.key());
  version* source = find(digest);
  if (source == nullptr && current != host.defs().tables.end())
    source = find(current->second->digest);
  if (digest != 0 && (source == nullptr || !source->is_complete()))
    return std::nullopt;
  packer out;
  out.list(2).put(raw{source != nullptr ? source->columns : pack_list()}).list(message.item(2).size());
  for (const value key : message.item(2).items()) {
    const auto row = source != nullptr ? source->rows.find(host, {rank_of_key(key.text()), key.text()}) : std::nullopt;
    out.put(raw{row.value_or("\xc0")});
    if (out.size() > limits::expanded_bytes)
      refuse("the rows of table {} would pass {}; send fewer events at once", in_quotes(host.key()),
             format_bytes(limits::expanded_bytes));
  }
  return out.take();
}

void table::handle(context& host, value message, reply& done) {
  if (enum_of<table_verb>(message.item(0)) == table_verb::is_complete) {
    const version* known = find(message.item(1).natural());
    return done(pack_map("complete", known != nullptr && known->is_complete()));
  }
  if (waiters_.size() >= most_waiting_lookups)
    refuse(error_code::busy, "table {} is being loaded", in_quotes(host.key()));
  waiters_.push_back({std::string{message.packed()}, host.now().steady + load_patience, std::move(done)});
  attend(host);
}

void table::attend(context& host) {
  for (waiter& each : waiters_) {
    try {
      if (auto rows = look_up(host, value{each.message}))
        each.done(std::move(*rows));
      else if (host.now().steady >= each.deadline)
        refuse(error_code::unavailable, "the file of table {} has not been loaded; run `troupe apply`",
               in_quotes(host.key()));
    } catch (const refusal& problem) {
      each.done(problem.reason());
    }
  }
  std::erase_if(waiters_, [](const waiter& each) { return !each.done.is_awaited(); });
  host.wake_at(waiters_.empty() ? never : waiters_.front().deadline);
  const auto current = host.defs().tables.find(host.key());
  const version* named = current == host.defs().tables.end() ? nullptr : find(current->second->digest);
  if (named != nullptr && named->is_complete() && !named->is_adopted && !std::exchange(is_adopting_, true))
    host.store(pack_list(table_item::adopt, current->second->digest));
}

std::string table::inspect(context& /*host*/) {
  collector loaded;
  for (const version& each : versions_)
    if (each.digest)
      loaded.add().put_map("digest", fmt::format("{:016x}", *each.digest), "rows", each.rows.size(), "complete",
                           each.is_complete());
  return pack_map("versions", raw{loaded.as_list()});
}

} // namespace troupe
