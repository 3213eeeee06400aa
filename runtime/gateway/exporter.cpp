#include "runtime/gateway/exporter.hpp"

#include "actors/gateway/export_schema.hpp"
#include "actors/note/note.hpp"
#include "actors/profile/freshness.hpp"
#include "actors/survey/event_walk.hpp"
#include "runtime/gateway/await.hpp"
#include "runtime/gateway/partition_files.hpp"

namespace troupe {
namespace {

constexpr std::size_t shards_a_walk = 16;

/// What the note holds.
struct export_state {
  static export_state read(std::string_view packed, std::uint64_t fresh_series) {
    sequence in{packed};
    export_state made{in.done() ? fresh_series : in.take().natural(), in.take().natural(), export_schema{in.take()},
                      calendar::named(in.take().text()).value_or(calendar{})};
    for (std::vector<stamp>* places : {&made.done, &made.due})
      for (const value each : in.take().items())
        places->push_back(stamp_in(each));
    made.done.resize(shard_count);
    return made;
  }

  std::string packed() const {
    packer out;
    out.put_all(series, round, raw{schema.packed()}, zone.name());
    for (const std::vector<stamp>* places : {&done, &due}) {
      out.list(places->size());
      for (const stamp each : *places)
        out.put(raw{pack_stamp(each)});
    }
    return out.take();
  }

  std::uint64_t series; ///< Sets its files' names apart from those of another cluster.
  std::uint64_t round;
  export_schema schema;
  calendar zone;                ///< Of the last round's partitions.
  std::vector<stamp> done = {}; ///< For each shard, the end of what has been exported.
  std::vector<stamp> due = {};  ///< Empty, or the end of a round whose files may not all have appeared.
};

class export_run {
public:
  export_run(front& node, const export_definition& wanted, const std::filesystem::path& folder,
             const std::stop_token& stop)
      : node_{node}, wanted_{wanted}, stop_{stop},
        known_{await<note>(stop, [&](auto then) { read_note(node, wanted.key, then); })},
        state_{export_state::read(known_.content, node.random())},
        files_{folder, fmt::format("{:016x}", state_.series), node.random()} {}

  /// Returns false if it only finished a round that was left.
  bool run() {
    const bool is_new = state_.due.empty();
    if (is_new)
      state_.zone = node_.defs()->zone;
    std::vector<stamp> ends(shard_count);
    for (std::size_t first = 0; first < shard_count; first += shards_a_walk)
      walk(first, ends);
    if (is_new && ends == state_.done)
      return true;
    files_.finish();
    if (is_new && !files_.empty()) {
      state_.due = ends;
      ++state_.round;
      note_state();
    }
    if (!files_.empty())
      files_.publish(state_.schema.json(), state_.round);
    state_.done = std::move(ends);
    state_.due.clear();
    note_state();
    return is_new;
  }

private:
  void walk(std::size_t first, std::vector<stamp>& ends) {
    const calendar& zone = state_.zone;
    std::vector<walk_place> places;
    for (std::size_t index = first; index < first + shards_a_walk; ++index)
      places.push_back(
          {shard_at(index), state_.done[index], state_.due.empty() ? std::nullopt : std::optional{state_.due[index]}});
    while (!places.empty()) {
      const auto pages = await<std::vector<walk_page>>(stop_, [&](auto then) {
        walk_events(node_, {wanted_.selection, wanted_.mask, 256 * kib}, std::exchange(places, {}), then);
      });
      for (const walk_page& page : pages) {
        ends[index_of(page.next.shard)] = page.next.through.value_or(stamp{});
        if (!page.next.is_done)
          places.push_back(page.next);
        for (const value event : value{page.events}.items()) {
          const moment time = moment_of(event["time"]);
          files_.add(zone.day_of(time), zone.hour_of(time), state_.schema.line_for(event));
        }
      }
    }
  }

  void note_state() {
    await<std::string>(
        stop_, [&](auto then) { replace_note(node_, wanted_.key, known_.version++, state_.packed(), reply{then}); });
  }

  front& node_;
  const export_definition& wanted_;
  const std::stop_token& stop_;
  note known_;
  export_state state_;
  partition_files files_;
};

} // namespace

void export_round(front& node, const export_definition& wanted, const std::filesystem::path& folder,
                  const std::stop_token& stop) {
  const moment began = node.now().wall;
  while (!export_run{node, wanted, folder, stop}.run()) {
  }
  await<std::string>(stop, [&](auto then) { note_exported(node, wanted, began, reply{then}); });
}

} // namespace troupe
