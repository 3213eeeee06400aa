#include "runtime/shard/shard_host.hpp"

#include "runtime/net/batch_scope.hpp"
#include "runtime/net/random.hpp"
#include "runtime/net/waiting.hpp"
#include "runtime/observe/log.hpp"
#include "runtime/store/snapshot_keys.hpp"
#include "schemas/seal.hpp"

#include <algorithm>
#include <bit>
#include <future>

namespace troupe {
namespace {

/// A power of two, so that each has as many shards.
std::size_t supervisor_count() { return std::bit_ceil(std::max<std::size_t>(actor_threads(), 4)); }

std::size_t tail_bytes(std::size_t memory) { return std::clamp(memory / 8, 4 * mib, 256 * mib); }
/// The rest is for the tail, the index's buffers, requests, and what the allocator cannot use.
std::size_t actor_bytes(std::size_t memory) { return memory / 8 * 5 - std::min(memory / 16, 128 * mib); }

} // namespace

std::size_t actor_threads() { return std::clamp(std::thread::hardware_concurrency(), 2U, 64U); }

shard_host::shard_host(const cluster_file& settings, const std::vector<kind>& kinds, data_folder& data, stage& actors,
                       warnings& problems, neighbours outside)
    : data_{data}, outside_{std::move(outside)},
      index_{{data.snapshots(), snapshots_,
              [this](shard_id shard, term_index::posting_visitor visit) { read_terms(shard, visit); }}},
      around_{
          kinds,
          outside_.dial,
          data.snapshots(),
          index_,
          readers_,
          problems,
          actor_bytes(settings.memory) / supervisor_count(),
          settings.sleep_after,
          outside_.tell,
          outside_.emit,
          [this](write_batch batch, epoch era, front::written then) {
            auto shared = std::make_shared<const write_batch>(std::move(batch));
            with_replicator([&](replicator& logs) { logs.write(std::move(shared), std::move(then), era); });
          },
          [this](auto batch, auto then) { snapshots_.submit(std::move(batch), std::move(then)); },
          [this] { with_replicator([](replicator& logs) { logs.on_answered(); }); },
          [this](shard_id shard, epoch era) { with_replicator([&](replicator& logs) { logs.on_left(shard, era); }); }},
      replicator_{*this, {outside_.self, tail_bytes(settings.memory), secure_random()}},
      journal_{data.journal(), [this](absl::FunctionRef<void(replicator&)> work) { with_replicator(work); }},
      snapshots_{data.snapshots()} {
  const std::size_t each = shard_count / supervisor_count();
  for (std::size_t first = 0; first < shard_count; first += each)
    supervisors_.push_back(std::make_unique<supervisor>(around_, actors, shard_range{first, first + each},
                                                        std::make_shared<const definitions>()));
  try {
    data.snapshots().scan(std::string{static_cast<char>(snapshot_area::parked)}, {},
                          [&](std::string_view key, std::string_view sealed) {
                            if (sealed.substr(seal_bytes).starts_with(torn_mark))
                              replicator_.note_torn(shard_in(key));
                            return true;
                          });
    journal_.replay_and_start();
    index_.start();
  } catch (...) {
    stop();
    throw;
  }
}

shard_host::~shard_host() { stop(); }

void shard_host::with_replicator(absl::FunctionRef<void(replicator&)> work) {
  // What the replicator puts off, such as answers to callers, happens once the lock is let go.
  const batch_scope scope;
  const std::lock_guard lock{mutex_};
  work(replicator_);
  around_.checkpoint_due.store(replicator_.checkpoint_due(), std::memory_order_relaxed);
  is_nearly_crowded_.store(replicator_.is_nearly_crowded(), std::memory_order_relaxed);
}

void shard_host::stop() {
  with_replicator([](replicator& logs) { logs.stop(); });
  journal_.stop();
  for (const auto& each : supervisors_)
    each->stop();
  readers_.stop();
  index_.stop();
}

void shard_host::read_terms(shard_id shard, term_index::posting_visitor visit) {
  for (const kind& each : around_.kinds) {
    if (each.terms_in == nullptr)
      continue;
    std::promise<std::unique_ptr<cut>> promised;
    auto coming = promised.get_future();
    supervisor_of(shard).post([shard, id = each.id, promised = std::move(promised)](roster& actors) mutable {
      std::array whole{portion{shard}};
      std::span<portion> wanted{whole};
      promised.set_value(actors.take_cut(id, wanted));
    });
    const std::unique_ptr<cut> taken = coming.get();
    const auto give_up = [this](const damage& problem) {
      around_.is_damaged = true;
      around_.problems.add(fmt::format("the index cannot be made again or purged: {}", problem.what()));
      throw damage{problem};
    };
    const cut_view::limits limits{.on_damage = give_up, .is_open = false};
    cut_view{*taken, 0, limits}.each(
        {}, [](std::string_view, stamp) { return true; },
        [&](entity& logic, context& host) {
          logic.each_term(host, [&](std::string_view term) { visit({term_index::hash(each.id, term), host.key()}); });
          return true;
        });
  }
}

void shard_host::on_state(std::shared_ptr<const cluster_state> state) {
  with_replicator([&](replicator& logs) { logs.on_state(std::move(state)); });
}

void shard_host::receive(node_id from, value message) {
  with_replicator([&](replicator& logs) { logs.receive(from, message); });
}

std::optional<std::string> shard_host::trouble() const {
  if (data_.journal().is_stuck(4s) || data_.snapshots().is_stuck(20s))
    return "the disk has not finished a write for several seconds";
  return data_.journal().trouble() ? data_.journal().trouble() : data_.snapshots().trouble();
}

void shard_host::tick() {
  shipper_.forget_stalled();
  with_replicator([&](replicator& logs) {
    logs.set_trouble(trouble());
    logs.tick();
  });
  if (const bool has_lease = around_.has_lease(); std::exchange(had_lease_, has_lease) != has_lease) {
    if (!has_lease)
      log_warning("this node has lost touch with a majority, so its terminals drop their links");
    for (const auto& each : supervisors_)
      each->post([](roster&) {});
  }
}

replicator::figures shard_host::measure() {
  const std::lock_guard lock{mutex_};
  return replicator_.measure();
}

void shard_host::ask(address to, std::string message, reply done) {
  supervisor& owner = supervisor_of(shard_of(to.key));
  owner.ask(std::move(to), std::move(message), std::move(done));
}

void shard_host::write(std::shared_ptr<const write_batch> batch, front::written then) {
  // Without a lease the write could not be answered, and it is better not begun.
  if (!around_.has_lease())
    return then(not_now("this node is not in touch with a majority"));
  with_replicator([&](replicator& logs) { logs.write(std::move(batch), std::move(then)); });
}

void shard_host::redefine(const definitions& before, const std::shared_ptr<const definitions>& after) {
  duration longest_kept = after->keep.usual.value_or(duration::max());
  for (const auto& each : after->keep.by_action)
    longest_kept = std::max(longest_kept, each.second.value_or(duration::max()));
  index_.set_longest_life(longest_kept);
  for (const auto& each : supervisors_)
    each->post([after](roster& actors) { actors.set_definitions(after); });
  for (const kind& each : around_.kinds)
    for (std::string& key : each.affected != nullptr ? each.affected(before, *after) : std::vector<std::string>{}) {
      const shard_id shard = shard_of(key);
      supervisor_of(shard).post([shard, name = address{each.id, std::move(key)}](roster& actors) {
        if (actors.is_active(shard))
          actors.run(name, [](entity& logic, context& host) { logic.attend(host); });
      });
    }
}

void shard_host::deliver(std::span<const segment> settled) {
  for (segment rest : settled)
    while (rest.first < rest.end) {
      const std::span<journal_item> items = rest.items();
      const std::size_t index = index_for(items.front().shard());
      const auto end = std::find_if(items.begin(), items.end(),
                                    [&](const journal_item& item) { return index_for(item.shard()) != index; });
      const auto count = static_cast<std::uint32_t>(end - items.begin());
      supervisors_[index]->deliver({rest.source, rest.first, rest.first + count});
      rest.first += count;
    }
}

void shard_host::checkpoint(const shard_stamps& trimmed) {
  unsaved_supervisors_ = supervisors_.size();
  for (const auto& each : supervisors_)
    each->checkpoint(trimmed, [this] {
      if (--unsaved_supervisors_ == 0)
        index_.flush([this] { with_replicator([](replicator& logs) { logs.on_checkpoint(); }); });
    });
}

void shard_host::open(shard_id shard, epoch era) {
  around_.open_in[index_of(shard)] = era;
  supervisor_of(shard).post_in_order([shard, era](roster& actors, shelf&) { actors.open(shard, era); });
}

void shard_host::leave(shard_id shard, duration grace) {
  supervisor_of(shard).post_in_order([shard, grace](roster& actors, shelf&) { actors.leave(shard, grace); });
}

void shard_host::close(shard_id shard) {
  around_.open_in[index_of(shard)] = epoch{};
  supervisor_of(shard).post_in_order([shard](roster& actors, shelf&) { actors.close(shard); });
}

void shard_host::discard(shard_id shard) {
  supervisor_of(shard).post_in_order([shard](roster& actors, shelf&) { actors.discard(shard); });
}

void shard_host::export_some(shard_id shard, std::uint64_t transfer, position since, std::string cursor) {
  const bool is_first = cursor.empty();
  const auto pack_step = [this, shard, transfer, since, cursor = std::move(cursor)] {
    try {
      if (const auto next = shipper_.pack_step(shard, transfer, since, cursor))
        with_replicator([&](replicator& logs) {
          logs.on_exported(shard, transfer, next->entities, next->cursor, next->ends_within_entity);
        });
    } catch (const std::exception& problem) {
      if (dynamic_cast<const damage*>(&problem) != nullptr)
        around_.is_damaged = true;
      around_.problems.add(
          fmt::format("shard {} cannot be copied from this node: {}", index_of(shard), problem.what()));
    }
  };
  supervisor_of(shard).post_in_order([shard, is_first, pack_step](roster& actors, shelf& saved) {
    if (!is_first)
      return pack_step();
    actors.save_shard(shard);
    saved.when_written(pack_step);
  });
}

void shard_host::install(shard_id shard, std::uint64_t transfer, std::string entities) {
  supervisor_of(shard).post_in_order(
      [this, shard, transfer, entities = std::move(entities)](roster& actors, shelf& saved) {
        // No checkpoint may save an entity over parts that are being replaced.
        actors.save_shard(shard);
        if (!entities.empty())
          saved.put(index_.invalidate(shard), {});
        const shelved outcome = shelve_entities(around_, saved, shard, entities);
        if (outcome.is_unfinished)
          actors.expect_parked();
        if (outcome.has_traced)
          actors.expect_traced();
        saved.when_written([this, shard, transfer] {
          with_replicator([&](replicator& logs) { logs.on_installed(shard, transfer); });
        });
      });
}

void shard_host::wind_down(duration patience) {
  with_replicator([](replicator& logs) { logs.wind_down(); });
  wait_while(patience, [&] { return measure().leaving > 0; });
}

void shard_host::save_all(duration patience) {
  wait_while(patience, [&] {
    with_replicator([](replicator& logs) { logs.hurry_checkpoint(); });
    const replicator::figures logs = measure();
    return logs.tail_bytes > 0 && logs.has_state;
  });
}

} // namespace troupe
