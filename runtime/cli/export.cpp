#include "actors/gateway/user_rows.hpp"
#include "runtime/cli/progress_bar.hpp"
#include "runtime/cli/wiring.hpp"
#include "schemas/csv.hpp"
#include "schemas/json.hpp"

#include <deque>

namespace troupe {
namespace {

constexpr std::size_t moments_at_once = 200;

/// Prints rows that start with some cells of their own, and go on with features.
class row_printer {
public:
  /// `features` is a map that has their names.
  row_printer(bool is_csv, std::vector<std::string> own_columns, value features)
      : is_csv_{is_csv}, own_columns_{std::move(own_columns)} {
    columns_ = own_columns_;
    for (const member each : features.members()) {
      const std::string& name = features_.emplace_back(each.key.text());
      columns_.push_back(std::ranges::count(own_columns_, name) == 0 ? name : "features." + name);
    }
    if (is_csv_)
      put(csv_line(value{pack(columns_).c_str()}));
  }

  /// The first two are maps.
  void print(value own, value features, value partial) {
    std::vector<value> cells;
    cells.reserve(columns_.size());
    for (const std::string& name : own_columns_)
      cells.push_back(own[name]);
    for (const std::string& name : features_)
      cells.push_back(features[name]);
    for (const value name : partial.items())
      ++partial_[std::string{name.text()}];
    ++rows_;
    if (is_csv_)
      return put(csv_line(value{pack(cells).c_str()}));
    collector row;
    for (std::size_t index = 0; index < cells.size(); ++index)
      row.add().put_all(columns_[index], cells[index]);
    put(to_json(value{row.as_map().c_str()}) + '\n');
  }

  void finish(progress_bar& bar) const {
    for (const auto& [name, count] : partial_)
      bar.say(
          fmt::format("warning: feature {} spans events that have expired, in {} of the rows", in_quotes(name), count));
    if (std::fflush(stdout) != 0)
      fail();
  }

  std::uint64_t rows() const { return rows_; }

private:
  [[noreturn]] static void fail() { refuse(error_code::unavailable, "cannot write the rows: {}", system_problem()); }
  static void put(std::string_view line) {
    if (std::fwrite(line.data(), line.size(), 1, stdout) != 1)
      fail();
  }

  bool is_csv_;
  std::vector<std::string> own_columns_;
  std::vector<std::string> features_;
  std::vector<std::string> columns_;
  std::map<std::string, std::uint64_t> partial_;
  std::uint64_t rows_ = 0;
};

void export_users(cluster_client& client, const export_options& options, row_printer& out, progress_bar& bar) {
  const std::string when = json_option("--when", options.when);
  const std::string features = options.features.empty() ? pack("*") : pack(options.features);
  std::uint64_t doubtful = 0;
  for (std::string cursor = pack(std::nullopt);;) {
    const std::string page = call_with_arguments(
        client, "profile.segment",
        pack_map("when", raw{when}, "features", raw{features}, "changed_since", options.since, "sample", options.sample,
                 "at", options.at, "count", false, "limit", 20'000, "cursor", raw{cursor}, "timeout", "1h"));
    for (const value each : value{page}["profiles"].items())
      out.print(value{pack_map("user", each["user"]).c_str()}, each["features"], each["partial"]);
    doubtful += value{page}["partial"].natural();
    const value next = value{page}["cursor"];
    if (next.is_nil() && doubtful > 0)
      bar.say("warning: --when tests a feature that spans events which have expired, so users may be missing or extra");
    if (next.is_nil())
      return;
    cursor = next.packed();
    bar.show("profiles", std::nullopt, out.rows());
  }
}

/// Gives each row of a file its features as of its time, in the file's order.
class moment_exporter {
public:
  moment_exporter(cluster_client& client, const std::string& file, std::string features, row_printer& out,
                  progress_bar& bar)
      : client_{client}, file_{printable(file)}, features_{std::move(features)}, out_{out}, bar_{bar} {}

  void add(record row) {
    if (row.problem.empty() && value{row.packed}["time"].is_nil())
      row.problem = "the time is blank";
    if (!row.problem.empty())
      return fail(row, row.problem);
    const value cells{row.packed};
    const std::uint64_t id =
        client_.queue("profile.get", pack_map("user", cells["user"], "at", cells["time"], "features", raw{features_}));
    asked_.emplace_back(id, std::move(row));
    // The node works on the newer half while the older is printed.
    if (asked_.size() == 2 * moments_at_once)
      print_all_but(moments_at_once);
  }

  void print_all_but(std::size_t newest) {
    client_.flush();
    for (; asked_.size() > newest; asked_.pop_front()) {
      const auto& [id, row] = asked_.front();
      const answer outcome = client_.receive(id);
      if (!outcome && outcome.error().code != error_code::bad_request)
        blame(outcome.error());
      if (outcome)
        out_.print(value{row.packed}, value{*outcome}["features"], value{*outcome}["partial"]);
      else
        fail(row, outcome.error().message);
    }
    bar_.show(file_, std::nullopt, out_.rows());
  }

  std::uint64_t failures = 0;

private:
  void fail(const record& row, std::string_view reason) {
    ++failures;
    bar_.say(fmt::format("{}:{}: {}", file_, row.line, printable(reason)));
  }

  cluster_client& client_;
  std::string file_;
  std::string features_;
  row_printer& out_;
  progress_bar& bar_;
  std::deque<std::pair<std::uint64_t, record>> asked_;
};

} // namespace

exit_status run_export(const connection_options& connection, const export_options& options) {
  cluster_client client = connect_to(connection, bulk_patience);
  progress_bar bar;
  const std::string features = pack(options.features.empty() ? std::nullopt : std::optional{options.features});
  const std::string example =
      call_with_arguments(client, "profile.get", pack_map("user", "anyone", "features", raw{features}));
  if (!options.moments) {
    row_printer out{options.format == "csv", {"user"}, value{example}["features"]};
    export_users(client, options, out, bar);
    out.finish(bar);
    return exit_status::done;
  }
  const std::string& file = *options.moments;
  user_rows rows = read_argument(file, [&] { return user_rows{file, "time", pack_map(), options.decimal}; });
  if (rows.columns().empty())
    throw bad_usage{fmt::format("{}: expected CSV, with the columns user and time", printable(file))};
  row_printer out{options.format == "csv", rows.columns(), value{example}["features"]};
  moment_exporter moments{client, file, features, out, bar};
  while (auto row = read_argument(file, [&] { return rows.next(); }))
    moments.add(std::move(*row));
  moments.print_all_but(0);
  out.finish(bar);
  return moments.failures > 0 ? exit_status::failed : exit_status::done;
}

} // namespace troupe
