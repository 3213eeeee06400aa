#include "runtime/gateway/connectors.hpp"

#include "runtime/gateway/exporter.hpp"
#include "runtime/gateway/followed_file.hpp"
#include "runtime/gateway/monitor.hpp"
#include "runtime/gateway/sender.hpp"
#include "runtime/gateway/table_upload.hpp"
#include "schemas/hash.hpp"

namespace troupe {
namespace {

void pause(duration length, const std::stop_token& stop) {
  std::mutex unused;
  std::unique_lock lock{unused};
  std::condition_variable_any{}.wait_for(lock, stop, length, [] { return false; });
}

} // namespace

connectors::connectors(node& home, const cluster_file& file, const node_settings& self, bool only_tables)
    : home_{home}, file_{file}, self_{self}, only_tables_{only_tables},
      supervisor_{[this](const std::stop_token& stop) { supervise(stop); }} {}

connectors::work connectors::reader_work(const std::string& pipeline, const reader_definition& reader) const {
  if (const auto* kafka = std::get_if<kafka_reader>(&reader))
    return [pipeline, source = *kafka](rpc_client& client, const complaint& complain, const std::stop_token& stop) {
      read_kafka(client, pipeline, source, complain, stop);
    };
  return [pipeline, path = file_.folder / std::get<file_reader>(reader).path,
          bookmark = self_.data /
                     fmt::format("followed-{:016x}", hash_of(pack(pipeline, std::get<file_reader>(reader).path)))](
             rpc_client& home, const complaint&, const std::stop_token& stop) {
    cluster_client client{std::move(home), duration::max(), stop};
    const pipeline_reading reading = pipeline_reading::fetch(client, pipeline);
    importer sender{client, reading, {.is_history = false, .on_rejection = [](std::string_view) {}}};
    if (const auto problem = follow_file(
            path, reading, sender, [&] { return stop.stop_requested(); }, bookmark))
      refuse("{}: {}", printable(path.string()), *problem);
  };
}

connectors::work connectors::export_work(const std::shared_ptr<const export_definition>& subject) const {
  return [this, subject](rpc_client&, const complaint&, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const instant next = read_steady_clock() + subject->every;
      export_round(home_.as_front(), *subject, file_.folder / subject->folder, stop);
      pause(std::chrono::ceil<duration>(next - read_steady_clock()), stop);
    }
  };
}

std::map<connectors::job_name, connectors::work> connectors::wanted(const definitions& defs) const {
  std::map<job_name, work> jobs;
  for (const auto& [name, table] : defs.tables) {
    const auto own = file_.tables.find(table->digest);
    if (const auto rows = own != file_.tables.end() ? own->second : table->rows)
      jobs[{"loading table " + in_quotes(name), table->digest}] = [called = name, digest = table->digest,
                                                                   rows](rpc_client& home, const complaint&,
                                                                         const std::stop_token& stop) {
        cluster_client client{std::move(home), 0ms};
        upload_table(client, called, digest, *rows, stop);
      };
  }
  if (!only_tables_ && home_.owns(alert_stream))
    jobs[{"checking for alerts", static_cast<std::uint64_t>(defs.alerts.every.count())}] =
        [this](rpc_client& client, const complaint&, const std::stop_token& stop) {
          for (monitor watcher{home_, client, stop}; !stop.stop_requested();)
            pause(watcher.make_round(), stop);
        };
  if (only_tables_ || defs.is_paused)
    return jobs;
  for (const auto& [name, pipeline] : defs.pipelines)
    for (std::size_t index = 0; index < pipeline->readers.size(); ++index) {
      const auto* file = std::get_if<file_reader>(&pipeline->readers[index]);
      if (file == nullptr || file->node.empty() || file->node == self_.name)
        jobs[{"reading for pipeline " + in_quotes(name), pipeline->reading + index}] =
            reader_work(name, pipeline->readers[index]);
    }
  for (const auto& [name, stream] : defs.streams)
    for (const sink_definition& sink : stream.sinks)
      if (home_.owns(name))
        jobs[{fmt::format("sending {} to {}", in_quotes(name), in_quotes(sink.name)), sink.content}] =
            [called = name, sink](rpc_client& client, const complaint& complain, const std::stop_token& stop) {
              send_stream(client, called, sink, complain, stop);
            };
  for (const auto& [name, subject] : defs.exports)
    if (home_.owns(subject->key))
      jobs[{"export " + in_quotes(name),
            hash_of(pack(subject->key, subject->every, subject->mask, raw{subject->selection}))}] =
          export_work(subject);
  return jobs;
}

void connectors::keep_running(const std::string& name, const work& job, const std::stop_token& stop) const {
  const complaint complain = [&](const std::string& problem) {
    if (!stop.stop_requested())
      home_.warn(fmt::format("{}: {}", name, problem), 1);
  };
  for (duration rest = 50ms; !stop.stop_requested(); pause(rest, stop)) {
    // NOLINTNEXTLINE(clang-analyzer-deadcode.DeadStores): it does not follow the catch.
    const instant steady_by = read_steady_clock() + 30s;
    try {
      rpc_client client = home_.connect_locally(true);
      return job(client, complain, stop);
    } catch (const refusal& problem) {
      complain(problem.what());
    }
    rest = read_steady_clock() > steady_by ? 100ms : std::min<duration>(2 * rest, 5s);
  }
}

void connectors::supervise(const std::stop_token& stop) const {
  std::map<job_name, std::jthread> running;
  const auto stop_unless = [&](const std::map<job_name, work>& kept) {
    for (auto& [name, thread] : running)
      if (!kept.contains(name))
        thread.request_stop();
    std::erase_if(running, [&](const auto& each) { return !kept.contains(each.first); });
  };
  for (std::shared_ptr<const definitions> defs; !stop.stop_requested(); pause(defs ? 100ms : 5ms, stop)) {
    if (defs = home_.joined_defs(); !defs)
      continue;
    const std::map<job_name, work> jobs = wanted(*defs);
    stop_unless(jobs);
    for (const auto& each : jobs)
      if (!running.contains(each.first))
        running.emplace(each.first,
                        [this, each](const std::stop_token& own) { keep_running(each.first.first, each.second, own); });
  }
  stop_unless({});
}

} // namespace troupe
