// What a node says of itself.

#include "runtime/cluster/actor_commands.hpp"
#include "runtime/cluster/cluster_commands.hpp"
#include "runtime/cluster/node.hpp"
#include "runtime/observe/metrics.hpp"

namespace troupe {
namespace {

/// The metric for one of a node's figures.
struct figure_metric {
  std::string_view figure;
  std::string_view name;
  std::string_view help;
};

constexpr std::array<figure_metric, 8> figure_metrics{{
    {"connections", "troupe_connections", "Open client connections."},
    {"actors", "troupe_actors_awake", "Actors in memory."},
    {"memory", "troupe_actor_memory_bytes", "What they take."},
    {"memory_budget", "troupe_actor_memory_budget_bytes", "Past this, actors are put to sleep."},
    {"journal_tail", "troupe_journal_tail_bytes", "Writes that no snapshot holds yet."},
    {"disk", "troupe_disk_bytes", "The size of the journal and the snapshots."},
    {"lag", "troupe_copy_lag_items", "Items that the copies of this node's shards have not confirmed."},
    {"copying", "troupe_shards_copying", "Shards that this node is sending to another."},
}};

void measure_cluster(const cluster_state& state, node_id self, measurements& out) {
  const auto owned = std::ranges::count(state.shards, self, &shard_record::owner);
  const auto up = std::ranges::count_if(state.members, &cluster_member::is_up);
  const std::size_t moving = state.count_moving();
  out.push_back({"troupe_shards_owned", "Shards that this node owns.", static_cast<double>(owned)});
  out.push_back(
      {"troupe_shards_moving", "Shards that lack a copy, or are not where they belong.", static_cast<double>(moving)});
  out.push_back(
      {"troupe_shard_moves_total", "Changes of a shard's owner in the cluster.", static_cast<double>(state.moves)});
  for (const auto& [name, count] : {std::pair{"up", up}, {"down", std::ssize(state.members) - up}})
    out.push_back({"troupe_nodes", "Members of the cluster.", static_cast<double>(count), {{"state", name}}});
}

} // namespace

std::optional<std::string> node::unreadiness() {
  if (stopping_ || is_handing_over_)
    return "the node is stopping";
  if (auto trouble = trouble_of(member_))
    return trouble;
  return is_joined_ ? member_.shards().trouble() : "this node is joining its cluster";
}

void node::publish(measurements of_cluster) {
  const std::lock_guard lock{published_mutex_};
  published_ = std::move(of_cluster);
}

void node::report_figures(reply done) {
  count_actors(member_.shards(), [this, done = std::move(done)](const actor_totals& totals) mutable {
    const replicator::figures logs = member_.shards().measure();
    data_folder& data = member_.data();
    done(pack_map("version", TROUPE_VERSION, "uptime", std::chrono::floor<duration>(now().steady - started_),
                  "connections", server_.connections(), "actors", totals.awake, "memory", totals.memory,
                  "memory_budget", shards_.around().memory * shards_.supervisors().size(), "journal_tail",
                  logs.tail_bytes, "disk", data.journal().file_bytes() + data.snapshots().file_bytes(), "lag", logs.lag,
                  "copying", logs.copying, "opening", logs.unopened, "p99", stats_.recent_p99(), "trouble",
                  member_.shards().trouble()));
  });
}

std::string node::metrics(value figures) {
  std::unique_lock lock{published_mutex_};
  measurements all = published_;
  lock.unlock();
  all.push_back({"troupe_build_info", "Always 1.", 1, {{"version", TROUPE_VERSION}, {"node", self_.name}}});
  all.push_back({"troupe_ready", "1 while this node can serve.", unreadiness() ? 0.0 : 1.0});
  all.push_back({"troupe_warnings_total", "Problems of the kinds that cluster.status lists.",
                 static_cast<double>(problems_.total())});
  for (const figure_metric& each : figure_metrics)
    all.push_back({each.name, each.help, static_cast<double>(figures[each.figure].number())});
  if (self_.tls)
    all.push_back({"troupe_certificate_left_seconds", "Until this node's certificate expires.",
                   static_cast<double>(certificate_left(*self_.tls) / 1s)});
  measure_cluster(*member_.view()->state, member_.id(), all);
  for (const kind& each : kinds_)
    if (each.measure)
      each.measure(all);
  return render_metrics(std::move(all), stats_);
}

void node::report_metrics(reply done) {
  report_figures(reply{[this, done = std::make_shared<reply>(std::move(done))](answer figures) {
    run_aside([this, done, figures = std::move(figures)] {
      (*done)(figures ? answer{pack(metrics(value{*figures}))} : figures);
    });
  }});
}

} // namespace troupe
