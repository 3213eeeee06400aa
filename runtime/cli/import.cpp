#include "runtime/cli/progress_bar.hpp"
#include "runtime/cli/signals.hpp"
#include "runtime/cli/wiring.hpp"
#include "runtime/gateway/followed_file.hpp"
#include "schemas/json.hpp"

namespace troupe {
namespace {

void print_score(const importer::score& score, progress_bar& bar) {
  bar.say_warnings(score.warnings);
  if (score.filtered > 0)
    bar.say(fmt::format("the pipeline filtered out {}", score.filtered));
  bar.clear();
  const std::string counts =
      pack_map("accepted", score.accepted, "duplicates", score.duplicates, "rejected", score.rejected);
  fmt::print("{}\n", to_json(value{counts}));
}

} // namespace

exit_status run_import(const connection_options& connection, const import_options& options) {
  if (options.pipeline.empty())
    throw bad_usage{"--pipeline is required, or else --feature"};
  if (options.follows && (options.files.size() != 1 || options.files[0] == "-"))
    throw bad_usage{"--follow takes one file"};
  cluster_client client = connect_to(connection, bulk_patience);
  const pipeline_reading pipeline = fetch_pipeline(client, options.pipeline);
  if (!pipeline.has_parse)
    throw bad_usage{fmt::format("pipeline {} has no `parse`, which says how to read a file", in_quotes(pipeline.name))};

  progress_bar bar;
  std::function<void()> show_progress = [] {};
  importer sender{client,
                  pipeline,
                  {!options.pays_rewards && !options.follows, [&](std::string_view line) { bar.say(line); },
                   [&] { show_progress(); }}};
  const auto read = [&](const std::string& file) -> std::optional<std::string> {
    if (options.follows) {
      let_signals_interrupt();
      return follow_file(file, pipeline, sender, [stopped = false]() mutable {
        return stopped = stopped || take_interrupt() || told_to_quit();
      });
    }
    std::unique_ptr<byte_source> bytes;
    try {
      bytes = decoded(open_file(file), pipeline.parse.dialect.encoding);
    } catch (const refusal& problem) {
      return problem.what();
    }
    show_progress = [&] {
      bar.show(printable(std::filesystem::path{file}.filename().string()), bytes->progress(), sender.so_far().rows);
    };
    return sender.import(file, *bytes);
  };
  exit_status status = exit_status::done;
  try {
    for (const std::string& file : options.files)
      if (const auto problem = read(file)) {
        bar.say(fmt::format("troupe: {}: {}", printable(file), *problem));
        status = exit_status::bad_usage;
      }
  } catch (const refusal& problem) {
    bar.say(fmt::format("troupe: the import stopped: {}. Run it again to finish: no row will count twice.",
                        problem.what()));
    status = exit_status::failed;
  }
  print_score(sender.so_far(), bar);
  return status == exit_status::done && sender.so_far().rejected > 0 ? exit_status::failed : status;
}

} // namespace troupe
