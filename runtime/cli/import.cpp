#include "actors/gateway/event_maker.hpp"
#include "actors/gateway/record_source.hpp"
#include "runtime/cli/progress_bar.hpp"
#include "runtime/cli/wiring.hpp"

#include <algorithm>
#include <thread>

namespace troupe {
namespace {

constexpr std::size_t batch_rows = 2000;
constexpr std::size_t batch_bytes = mib;
constexpr std::size_t most_open = 4;
/// How long a node may go on saying `busy`.
constexpr duration patience = 1min;

struct batch {
  std::size_t rows() const { return lines.size() + rejected.size(); }

  std::string file;
  collector events = {};
  std::vector<std::uint64_t> lines = {}; ///< Of each event.
  std::vector<std::pair<std::uint64_t, std::string>> rejected = {};
  instant made = read_steady_clock();
};

/// Sends batches, a few at a time, and keeps the score.
class importer {
public:
  importer(rpc_client& client, std::string pipeline) : client_{client}, pipeline_{std::move(pipeline)} {}

  /// Returns false if the file could not be read to its end.
  bool import(const std::string& file, const parse_definition& parse, value attrs) {
    batch filling{printable(file)};
    try {
      line_reader lines = read_argument(file, [&] { return line_reader{file}; });
      const auto records = read_argument(file, [&] { return open_records(lines, parse, attrs); });
      event_maker maker{parse};
      while (const auto row = read_argument(file, [&] { return records->next(); })) {
        add(filling, *row, maker);
        if (filling.rows() < batch_rows && filling.events.size() < batch_bytes)
          continue;
        submit(std::exchange(filling, batch{filling.file}));
        bar_.show(printable(std::filesystem::path{file}.filename().string()), lines.progress(), rows_);
      }
    } catch (const bad_usage& problem) {
      submit(std::move(filling));
      bar_.say(fmt::format("troupe: {}", problem.what()));
      return false;
    }
    submit(std::move(filling));
    return true;
  }

  void finish() {
    while (!open_.empty())
      receive();
  }

  void report() {
    for (const auto& [message, count] : warnings_)
      bar_.say(fmt::format("warning: {}, in {} of {} rows", message, count, rows_));
    bar_.clear();
    fmt::print(R"({{"accepted":{},"duplicates":{},"rejected":{}}})"
               "\n",
               accepted_, duplicates_, rejected_);
  }

  void say(std::string_view line) { bar_.say(line); }
  bool rejected_any() const { return rejected_ > 0; }

private:
  void add(batch& filling, const record& row, event_maker& maker) {
    ++rows_;
    try {
      if (!row.problem.empty())
        refuse("{}", row.problem);
      const std::string made = maker.make(value{row.packed});
      filling.events.add().put(raw{made});
      filling.lines.push_back(row.line);
    } catch (const refusal& problem) {
      filling.rejected.emplace_back(row.line, problem.what());
    }
  }

  void send(batch full) {
    const std::uint64_t id =
        client_.send("event.put", pack_map("pipeline", pipeline_, "events", raw{full.events.as_list()}));
    open_.emplace(id, std::move(full));
  }

  void submit(batch full) {
    while (open_.size() >= most_open)
      receive();
    if (full.rows() > 0)
      send(std::move(full));
  }

  void receive() {
    const auto [id, outcome] = client_.receive();
    auto entry = open_.extract(id);
    if (!outcome && entry && outcome.error().code == error_code::busy &&
        read_steady_clock() < entry.mapped().made + patience) {
      std::this_thread::sleep_for(100ms);
      return send(std::move(entry.mapped()));
    }
    if (!outcome)
      throw refusal{outcome.error()};
    if (entry)
      count(entry.mapped(), value{*outcome});
  }

  void count(batch& sent, value counts) {
    accepted_ += counts["accepted"].natural();
    duplicates_ += counts["duplicates"].natural();
    for (const value entry : counts["rejected"].items())
      sent.rejected.emplace_back(sent.lines.at(entry["index"].natural()), entry["message"].text());
    std::sort(sent.rejected.begin(), sent.rejected.end());
    for (const auto& [line, reason] : sent.rejected)
      bar_.say(fmt::format("{}:{}: {}", sent.file, line, reason));
    rejected_ += sent.rejected.size();
    for (const value entry : counts["warnings"].items())
      warnings_[std::string{entry["message"].text()}] += entry["count"].natural();
  }

  rpc_client& client_;
  std::string pipeline_;
  progress_bar bar_;
  std::map<std::uint64_t, batch> open_;
  std::map<std::string, std::uint64_t> warnings_;
  std::uint64_t rows_ = 0;
  std::uint64_t accepted_ = 0;
  std::uint64_t duplicates_ = 0;
  std::uint64_t rejected_ = 0;
};

} // namespace

exit_status run_import(const connection_options& connection, const std::string& pipeline,
                       const std::vector<std::string>& files) {
  rpc_client client = connect_to(connection);
  const answer described = client.ask("pipeline.get", pack_map("name", pipeline));
  if (!described && described.error().code == error_code::not_found)
    throw bad_usage{"--pipeline: " + described.error().message};
  if (!described)
    throw refusal{described.error()};
  const field definition{value{*described}};
  if (!definition["parse"])
    throw bad_usage{fmt::format("pipeline {} has no `parse`, which says how to read a file", in_quotes(pipeline))};
  const parse_definition parse = parse_definition::read(definition["parse"], read_zone(definition["timezone"]));

  importer sender{client, pipeline};
  exit_status status = exit_status::done;
  try {
    for (const std::string& file : files)
      if (!sender.import(file, parse, definition["attrs"].content()))
        status = exit_status::bad_usage;
    sender.finish();
  } catch (const refusal& problem) {
    sender.say(fmt::format("troupe: the import stopped: {}. Run it again to finish: no row will count twice.",
                           problem.what()));
    status = exit_status::failed;
  }
  sender.report();
  return status == exit_status::done && sender.rejected_any() ? exit_status::failed : status;
}

} // namespace troupe
