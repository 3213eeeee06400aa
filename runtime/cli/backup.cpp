#include "runtime/cli/backup_file.hpp"
#include "runtime/cli/backups.hpp"
#include "runtime/cli/signals.hpp"
#include "runtime/cli/wiring.hpp"

#include <thread>

namespace troupe {
namespace {

/// Their steps share the owners' syncs. With the size of a step, this bounds the memory.
constexpr std::size_t shards_at_once = 16;
constexpr duration longest_silence = 15s;
constexpr duration patience = 1min;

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
  backup_run(connection_options connection, const std::string& file)
      : connection_{std::move(connection)}, client_{connect()}, header_{call_patiently(*client_, "cluster.backup", {})},
        out_{file, header_} {
    addresses_.push_back(connection_.address);
    for (const value node : value{header_}["nodes"].items())
      addresses_.emplace_back(node["client"].text());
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
  /// Takes a step in each open shard, or else waits a little.
  void advance(const std::vector<std::string_view>& kinds) {
    if (take_interrupt() || told_to_quit())
      refuse(error_code::incomplete, "the backup was interrupted");
    std::optional<error> failure;
    bool has_advanced = false;
    for (const auto& [shard, outcome] : ask(kinds)) {
      has_advanced = has_advanced || outcome;
      if (outcome)
        take(shard, value{*outcome});
      else if (failure = outcome.error(); failure->code < error_code::busy || failure->code == error_code::incomplete)
        give_up(*failure);
    }
    if (has_advanced) {
      advanced_ = read_steady_clock();
      return;
    }
    if (read_steady_clock() > advanced_ + patience)
      give_up(*failure);
    // A node that is stopping, or is cut off, refuses for as long as it is asked.
    client_.reset();
    std::this_thread::sleep_for(50ms);
  }

  [[noreturn]] static void give_up(const error& failure) {
    refuse(failure.code, "the backup stopped: {}", printable(failure.message));
  }

  std::map<shard_id, answer> ask(const std::vector<std::string_view>& kinds) {
    std::map<shard_id, answer> answers;
    try {
      if (!client_)
        reconnect();
      std::map<std::uint64_t, shard_id> asked;
      for (const auto& [shard, cursor] : cursors_)
        asked[client_->queue("cluster.backup", pack_map("shard", shard, "kinds", kinds, "cursor", raw{cursor}))] =
            shard;
      while (answers.size() < asked.size()) {
        rpc_client::response next = client_->receive();
        answers.emplace(asked.at(next.id), std::move(next.outcome));
      }
    } catch (const refusal& problem) {
      client_.reset();
      for (const auto& open : cursors_)
        answers.emplace(open.first, error{error_code::unavailable, problem.what()});
    }
    return answers;
  }

  void take(shard_id shard, value step) {
    out_.add(shard, step["actors"].text());
    if (step["cursor"].is_nil())
      cursors_.erase(shard);
    else
      cursors_[shard] = step["cursor"].packed();
  }

  rpc_client connect() const {
    rpc_client client = connect_to(connection_);
    client.set_timeout(longest_silence);
    return client;
  }

  void reconnect() {
    std::ranges::rotate(addresses_, addresses_.begin() + 1);
    connection_.address = addresses_.front();
    client_ = connect();
    // An address such as 127.0.0.1 may lead elsewhere from here.
    const std::string found = client_->call("cluster.backup");
    for (const value node : value{found}["nodes"].items())
      for (const value known : value{header_}["nodes"].items())
        if (same(node["id"], known["id"]))
          return;
    refuse(error_code::unavailable, "{} is a node of another cluster", connection_.address);
  }

  connection_options connection_;
  std::optional<rpc_client> client_;
  std::string header_;
  backup_writer out_;
  std::vector<std::string> addresses_;      ///< The one in use first.
  std::map<shard_id, std::string> cursors_; ///< Of the shards that are under way.
  instant advanced_ = read_steady_clock();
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
