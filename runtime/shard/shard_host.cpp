#include "runtime/shard/shard_host.hpp"

#include <algorithm>
#include <bit>
#include <latch>

namespace troupe {
namespace {

std::size_t cores() { return std::clamp(std::thread::hardware_concurrency(), 2U, 64U); }
/// A power of two, so that each has as many shards.
std::size_t supervisor_count() { return std::bit_ceil(std::max<std::size_t>(cores(), 4)); }

} // namespace

shard_host::shard_host(const cluster_file& settings, const std::vector<kind>& kinds, data_folder& data, network& net,
                       warnings& problems, const std::shared_ptr<const definitions>& defs)
    : around_{kinds,
              net,
              data.snapshots(),
              problems,
              settings.memory / supervisor_count(),
              settings.sleep_after,
              [this](address to, std::string message) { ask(std::move(to), std::move(message), {}); },
              [this](write_batch batch, front::written then) {
                committer_.submit(std::move(batch), std::move(then), true);
              },
              [this](auto batch, auto then) { writer_.submit(std::move(batch), std::move(then)); },
              [this](std::size_t items) { committer_.on_applied(items); }},
      stage_{cores()},
      committer_{data.journal(), data.snapshots(), *this, std::clamp(settings.memory / 4, 4 * mib, 256 * mib)},
      writer_{data.snapshots()} {
  const std::size_t each = shard_count / supervisor_count();
  for (std::size_t first = 0; first < shard_count; first += each)
    supervisors_.push_back(std::make_unique<supervisor>(around_, stage_, shard_range{first, first + each}, defs));
  committer_.start([&](journal_record& record) {
    for (journal_item& item : record.items())
      supervisors_[index_for(item.shard())]->index(item);
  });
}

shard_host::~shard_host() { stop(); }

void shard_host::stop() {
  committer_.stop();
  for (const auto& each : supervisors_)
    each->stop();
}

void shard_host::ask(address to, std::string message, reply done) {
  supervisor& owner = supervisor_of(to.key);
  owner.ask(std::move(to), std::move(message), std::move(done));
}

void shard_host::redefine(const definitions& before, const std::shared_ptr<const definitions>& after) {
  for (const auto& each : supervisors_)
    each->post([after](roster& actors) { actors.set_definitions(after); });
  for (const kind& each : around_.kinds)
    for (std::string& key : each.affected != nullptr ? each.affected(before, *after) : std::vector<std::string>{}) {
      supervisor& owner = supervisor_of(key);
      owner.post([name = address{each.id, std::move(key)}](roster& actors) {
        actors.run(name, [](entity& logic, context& host) { logic.attend(host); });
      });
    }
}

void shard_host::deliver(commit& done) {
  for (const auto& each : supervisors_)
    each->deliver(done);
}

void shard_host::checkpoint(const shard_stamps& trimmed) {
  unsaved_supervisors_ = supervisors_.size();
  for (const auto& each : supervisors_)
    each->checkpoint(trimmed, [this] {
      if (--unsaved_supervisors_ == 0)
        committer_.on_checkpoint();
    });
}

std::size_t shard_host::stop_residents() {
  std::atomic<std::size_t> left = 0;
  const auto asked = std::make_shared<std::latch>(supervisors_.size());
  for (const auto& each : supervisors_)
    each->post([&left, asked](roster& actors) {
      for (const address& name : actors.residents())
        actors.run(name, [&](entity& logic, context& host) {
          logic.attend(host);
          left += logic.resident() ? 1 : 0;
        });
      asked->count_down();
    });
  asked->wait();
  return left;
}

void shard_host::wind_down(duration patience) {
  around_.stopping = true;
  const instant deadline = read_clocks().steady + patience;
  while (stop_residents() > 0 && read_clocks().steady < deadline)
    std::this_thread::sleep_for(10ms);
  committer_.drain(read_clocks().steady + patience);
}

} // namespace troupe
