#include "tests/simulation/workload.hpp"

#include "actors/terminal/messages.hpp"

#include <absl/container/flat_hash_set.h>

namespace troupe::simulation {
namespace {

const std::vector<address>& lists() {
  static const std::vector<address> names = [] {
    std::vector<address> made;
    for (std::size_t index = 0; index < 2 * shards; ++index)
      made.push_back({list_kind, key_like(fmt::format("u{}-", index), index % shards)});
    return made;
  }();
  return names;
}

} // namespace

workload::workload(universe& all, airline& host) : all_{all}, host_{host}, histories_(lists().size()) {}

process* workload::any_node() {
  return all_.machines[static_cast<std::size_t>(all_.random.between(0, std::ssize(all_.machines) - 1))].running.get();
}

void workload::act() {
  if (is_stopped_)
    return;
  all_.after(all_.up_to(20ms), [this] { act(); });
  process* via = any_node();
  if (via == nullptr)
    return;
  const auto any_list = [&] { return static_cast<std::size_t>(all_.random.between(0, std::ssize(lists()) - 1)); };
  if (all_.random.one_in(8))
    via->later(0ms, [this, via] { book(*via); });
  else if (all_.random.one_in(2))
    via->later(0ms, [this, via, target = any_list()] { read(*via, target); });
  else
    via->later(0ms, [this, via, targets = std::vector{any_list(), any_list()}] { write(*via, targets); });
}

void workload::note_visible(std::size_t target, std::string_view item) {
  history& held = histories_[target];
  if (held.refused.contains(item))
    report("a write that was refused happened");
  if (!held.known.contains(item))
    held.visible.push_back(*held.known.emplace(item).first);
}

void workload::write(process& via, const std::vector<std::size_t>& targets) {
  const std::string item = fmt::format("<{}>", ++last_item_);
  write_batch batch;
  for (const std::size_t target : targets)
    batch.add(list_kind, lists()[target].key, item);
  via.requests().write(std::move(batch), [this, targets, item](const result<std::vector<verdict>>& outcome) {
    all_.trace([&] {
      return fmt::format("{} in shards {} and {}: {}", item, targets.front() % shards, targets.back() % shards,
                         outcome ? "acknowledged" : outcome.error().message);
    });
    acknowledged_ += outcome ? 1U : 0U;
    for (const std::size_t target : targets) {
      const auto has_it = [&](const machine& each) { return each.stored.holds(lists()[target], item); };
      // A disk that was lost a moment ago may have been one of the two.
      if (outcome && std::ranges::count_if(all_.machines, has_it) < (all_.now < all_.disk_lost + 20s ? 1 : 2))
        report("a write was acknowledged before two disks had it");
      if (outcome)
        note_visible(target, item);
      else if (outcome.error().code != error_code::outcome_unknown && histories_[target].known.contains(item))
        report("a write that happened was refused");
      else if (outcome.error().code != error_code::outcome_unknown)
        histories_[target].refused.insert(item);
    }
  });
}

void workload::read(process& via, std::size_t target) {
  const auto check = [this, target, earlier = histories_[target].visible.size()](const answer& outcome) {
    if (!outcome)
      return;
    ++reads_;
    absl::flat_hash_set<std::string_view> seen;
    for (const value item : value{*outcome}.items()) {
      seen.insert(item.text());
      note_visible(target, item.text());
    }
    for (const std::string& item : std::span{histories_[target].visible}.first(earlier))
      if (!seen.contains(item))
        report(fmt::format("a read of shard {} lacked {}, which was acknowledged or seen before it began",
                           target % shards, item));
  };
  via.requests().ask(lists()[target], pack(0), true, reply{check});
}

void workload::book(process& via) {
  const std::string command = fmt::format("OPEN {}", ++last_item_);
  const std::string run =
      pack_list(terminal_verb::run, raw{pack_map("agent_id", "A", "commands", raw{pack_list(command, "ADD")})});
  via.requests().ask(airline::terminal(), run, false, reply{[this, command](const answer& outcome) {
                       const bool may_be_sent =
                           outcome ? !value{*outcome}.is_nil() : outcome.error().code >= error_code::incomplete;
                       if (!may_be_sent)
                         host_.forbid(command);
                     }});
}

void workload::check_everything() {
  process* via = nullptr;
  while (via == nullptr || !via->published())
    via = any_node();
  const std::size_t writes_before = acknowledged_;
  const std::size_t reads_before = reads_;
  for (std::size_t target = 0; target < lists().size(); ++target) {
    write(*via, {target});
    read(*via, target);
  }
  all_.run_until(all_.now + 3s);
  if (acknowledged_ < writes_before + lists().size() || reads_ < reads_before + lists().size())
    throw violation{"an entity did not answer after the faults had ended"};
}

} // namespace troupe::simulation
