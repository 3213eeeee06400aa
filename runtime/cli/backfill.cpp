#include "runtime/cli/progress_bar.hpp"
#include "runtime/cli/wiring.hpp"
#include "schemas/json.hpp"

namespace troupe {

exit_status run_backfill(const connection_options& connection, const backfill_options& options) {
  const std::string where = json_option("--where", options.where);
  cluster_client client = connect_to(connection, bulk_patience);
  progress_bar bar;
  std::map<std::string, std::uint64_t> warnings;
  std::string last;
  for (bool restarts = options.restarts; last.empty() || !value{last}["done"].boolean(); restarts = false) {
    try {
      last =
          call_with_arguments(client, "pipeline.backfill",
                              pack_map("pipeline", options.pipeline, "attrs", options.attrs, "action",
                                       options.actions.empty() ? std::nullopt : std::optional{options.actions}, "where",
                                       raw{where}, "from", options.from, "to", options.to, "restart", restarts));
    } catch (const refusal& problem) {
      refuse(problem.reason().code, "the backfill stopped: {}. Run it again to go on from there.", problem.what());
    }
    for (const value each : value{last}["warnings"].items())
      warnings[std::string{each["message"].text()}] += each["count"].natural();
    bar.show(printable(options.pipeline), static_cast<double>(value{last}["progress"].number()),
             value{last}["scanned"].natural());
  }
  bar.say_warnings(warnings);
  const value report{last};
  if (report["failed"].natural() > 0)
    bar.say(fmt::format("events that failed were left as they were. The first: {}",
                        printable(report["first_failure"].text())));
  bar.clear();
  fmt::print(
      "{}\n",
      to_json(value{
          pack_map("scanned", report["scanned"], "changed", report["changed"], "failed", report["failed"]).c_str()}));
  return report["failed"].natural() > 0 ? exit_status::failed : exit_status::done;
}

} // namespace troupe
