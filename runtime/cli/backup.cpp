#include "runtime/cli/backup_file.hpp"
#include "runtime/cli/backups.hpp"
#include "runtime/cli/signals.hpp"
#include "runtime/cli/wiring.hpp"

namespace troupe {
namespace {

/// Their steps share the owners' syncs. With the size of a step, this bounds the memory.
constexpr std::size_t shards_at_once = 16;

/// Actors are taken at different moments, so what is said to be done is taken before what it was done to. Then no
/// export's note is ahead of the events, and no profile has delivered a reward that its stream lacks.
std::array<std::vector<std::string_view>, 3> kinds_by_pass() {
  std::array<std::vector<std::string_view>, 3> passes;
  for (const kind& each : all_kinds())
    passes.at(each.name == "note" ? 0 : each.name == "stream" ? 2 : 1).push_back(each.name);
  return passes;
}

/// One backup. It goes on through another node if it loses the one that it calls.
class backup_run {
public:
  backup_run(const connection_options& connection, const std::string& file)
      : client_{connect_to(connection, bulk_patience, bulk_patience)},
        header_{call_with_arguments(client_, "cluster.backup", {})}, out_{file, header_} {
    // The service need not be allowed to read the map.
    client_.adopt_map(value{header_});
  }

  /// Returns the size of the file.
  std::size_t run() {
    const auto passes = kinds_by_pass();
    for (const auto& kinds : passes)
      for (std::size_t next = 0; next < shard_count || !cursors_.empty();) {
        for (; next < shard_count && cursors_.size() < shards_at_once; ++next)
          cursors_[shard_at(next)] = pack(std::nullopt);
        advance(kinds);
      }
    return out_.finish();
  }

private:
  /// Takes a step in each open shard.
  void advance(const std::vector<std::string_view>& kinds) {
    if (take_interrupt() || told_to_quit())
      refuse(error_code::incomplete, "the backup was interrupted");
    std::vector<std::pair<shard_id, std::uint64_t>> asked;
    asked.reserve(cursors_.size());
    for (const auto& [shard, cursor] : cursors_)
      asked.emplace_back(
          shard, client_.queue("cluster.backup", pack_map("shard", shard, "kinds", kinds, "cursor", raw{cursor})));
    for (const auto& [shard, id] : asked) {
      const answer outcome = client_.receive(id);
      if (!outcome)
        refuse(outcome.error().code, "the backup stopped: {}", printable(outcome.error().message));
      take(shard, value{*outcome});
    }
  }

  void take(shard_id shard, value step) {
    out_.add(shard, step["actors"].text());
    if (step["cursor"].is_nil())
      cursors_.erase(shard);
    else
      cursors_[shard] = step["cursor"].packed();
  }

  cluster_client client_;
  std::string header_;
  backup_writer out_;
  std::map<shard_id, std::string> cursors_; ///< Of the shards that are under way.
};

} // namespace

exit_status run_backup(const connection_options& connection, const std::string& file) {
  backup_run backup{connection, file};
  // So that what was written so far is deleted.
  hold_stop_signals();
  let_signals_interrupt();
  const std::size_t bytes = backup.run();
  fmt::print("wrote {}, of {}\n", printable(file), format_bytes(bytes));
  return exit_status::done;
}

} // namespace troupe
