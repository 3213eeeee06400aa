// `troupe pipeline test`.
#include "runtime/cli/scratch_folder.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/gateway/connectors.hpp"
#include "schemas/json.hpp"

namespace troupe {
namespace {

/// Prints what becomes of each event of a record.
class trial final : public event_maker::receiver {
public:
  trial(cluster_client& client, std::string pipeline) : client_{client}, pipeline_{std::move(pipeline)} {}

  std::string id_for(std::uint64_t content, std::size_t /*index*/) override {
    return event_maker::id_by_content(content, seen_.count(content));
  }

  void take(std::string_view packed_event) override {
    const std::string result =
        client_.call("pipeline.test", pack_map("pipeline", pipeline_, "events", raw{pack_list(raw{packed_event})}));
    const value tried = value{result}["events"].item(0);
    value before;
    for (const value stage : tried["stages"].items()) {
      const value after = stage["event"];
      show(stage["step"].text(), same(before, after) ? "no change" : to_json(after));
      before = after;
    }
    for (const value each : value{result}["warnings"].items())
      show("warning", each["message"].text());
    for (const value each : tried["to"].items())
      show("send", each.text());
    if (const std::string_view outcome = tried["outcome"].text(); outcome.starts_with("rejected: "))
      reject(outcome.substr(outcome.find(' ') + 1));
    else if (outcome != "accepted")
      show("end", outcome);
  }

  void reject(std::string_view reason) override {
    has_rejected = true;
    show("rejected", reason);
  }

  void skip() override { show("end", "filtered out by the parse"); }

  static void show(std::string_view stage, std::string_view text) { fmt::print("  {:9}{}\n", stage, printable(text)); }

  bool has_rejected = false;

private:
  cluster_client& client_;
  std::string pipeline_;
  occurrences seen_;
};

exit_status try_sample(cluster_client client, const trial_options& options) {
  const pipeline_reading pipeline = fetch_pipeline(client, options.pipeline);
  const auto bytes =
      read_argument(options.file, [&] { return decoded(open_file(options.file), pipeline.parse.dialect.encoding); });
  const auto records =
      read_argument(options.file, [&] { return open_records(*bytes, pipeline.parse, value{pipeline.attrs}); });
  event_maker maker{pipeline.parse};
  trial shown{client, options.pipeline};
  for (std::size_t count = 0; count < options.records; ++count) {
    const auto next = read_argument(options.file, [&] { return records->next(); });
    if (!next && count == 0)
      throw bad_usage{fmt::format("{}: has no records", printable(options.file))};
    if (!next)
      break;
    fmt::print("{}line {}\n", count == 0 ? "" : "\n", next->line);
    trial::show("read", next->problem.empty() ? to_json(value{next->packed}) : next->text);
    maker.make(*next, shown);
  }
  return shown.has_rejected ? exit_status::failed : exit_status::done;
}

} // namespace

exit_status run_trial(const connection_options& connection, const trial_options& options) {
  if (!options.config)
    return try_sample(connect_to(connection), options);
  // A node of its own, with no terminal to log in and nothing to read or send.
  cluster_file file = load_cluster_file(*options.config);
  std::erase_if(*file.entries, [](const auto& each) { return each.first.part == section::terminals; });
  const scratch_folder folder;
  file.nodes = {{.client = {"127.0.0.1", 0}, .data = folder.path() / "data"}};
  node scratch{file, file.nodes.front(), all_kinds(), {}};
  const connectors tables{scratch, file, file.nodes.front(), true};
  return try_sample({scratch.connect_locally(true), 0ms}, options);
}

} // namespace troupe
