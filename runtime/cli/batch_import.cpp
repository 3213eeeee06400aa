#include "actors/gateway/user_rows.hpp"
#include "runtime/cli/progress_bar.hpp"
#include "runtime/cli/wiring.hpp"
#include "schemas/json.hpp"

#include <list>

namespace troupe {
namespace {

constexpr std::size_t rows_a_request = 5000;
constexpr std::string_view lacking_column = "expected a column named as each feature, or `value` for a lone one";

std::string read_list(std::string_view cell) {
  try {
    return from_json(cell);
  } catch (const refusal&) {
    refuse(R"(a list must be JSON, as in ["a","b"]; write it with to_json(), or give JSON lines)");
  }
}

/// Sends one feature's rows of one file.
class view_loader {
public:
  struct score {
    std::uint64_t accepted = 0;
    std::uint64_t duplicates = 0;
    std::uint64_t rejected = 0;
    std::uint64_t erased = 0;
  };
  using complainer = std::function<void(std::uint64_t line, std::string_view reason)>;

  view_loader(cluster_client& client, std::string name, const import_options& options, score& total,
              const complainer& reject)
      : client_{client}, name_{std::move(name)}, is_alone_{options.features.size() == 1},
        is_history_{!options.pays_rewards}, total_{total}, reject_{reject} {}

  bool reads(std::string_view column) const { return column == name_ || (is_alone_ && column == "value"); }

  const std::string& name() const { return name_; }
  bool is_used() const { return is_used_; }

  void add(const record& row) {
    const value cells{row.packed};
    const value given = cells[name_].is_nil() && is_alone_ ? cells["value"] : cells[name_];
    const bool removes = cells["remove"].boolean() || same_ignoring_case(cells["remove"].text(), "true");
    if (given.is_nil() && !removes)
      return;
    is_used_ = true;
    try {
      const std::string figure = given.text().starts_with('[') ? read_list(given.text()) : std::string{given.packed()};
      const std::uint64_t place = hash_of(pack(text_of(cells["user"]), text_of(cells["day"])));
      if (seen_.count(hash_of(figure, place)) > 0) {
        ++total_.duplicates;
        return;
      }
      if (seen_.count(place) > 0)
        refuse("an earlier row has the same user and day, and another value");
      rows_.add().put_map("user", cells["user"], "day", cells["day"], "value", raw{figure}, "remove", removes);
      lines_.push_back(row.line);
    } catch (const refusal& problem) {
      reject_(row.line, fmt::format("{}: {}", printable(name_), problem.what()));
    }
    if (rows_.count() == rows_a_request || rows_.size() > 4 * mib)
      send();
  }

  void flush() {
    send();
    receive();
  }

private:
  /// The next rows are read while these are stored.
  void send() {
    receive();
    open_ = client_.send("batch.put", pack_map("feature", name_, "skip_bad", true, "history", is_history_, "rows",
                                               raw{std::exchange(rows_, {}).as_list()}));
    open_lines_ = std::exchange(lines_, {});
  }

  void receive() {
    if (!open_)
      return;
    const answer outcome = client_.receive(*std::exchange(open_, std::nullopt));
    if (!outcome)
      blame(outcome.error());
    const value report{*outcome};
    total_.accepted += report["accepted"].natural();
    total_.erased += report["erased"].natural();
    for (const value each : report["rejected"].items())
      reject_(open_lines_.at(each["index"].natural()), fmt::format("{}: {}", printable(name_), each["message"].text()));
  }

  cluster_client& client_;
  std::string name_;
  bool is_alone_;
  bool is_history_;
  bool is_used_ = false;
  score& total_;
  const complainer& reject_;
  occurrences seen_;
  collector rows_;
  std::vector<std::uint64_t> lines_;
  std::optional<std::uint64_t> open_; ///< The request that is under way.
  std::vector<std::uint64_t> open_lines_;
};

void load_views(cluster_client& client, const import_options& options, const std::string& file,
                view_loader::score& total, progress_bar& bar) {
  const view_loader::complainer reject = [&](std::uint64_t line, std::string_view reason) {
    ++total.rejected;
    bar.say(fmt::format("{}:{}: {}", printable(file), line, reason));
  };
  collector columns;
  columns.add().put_all("value", "number");
  columns.add().put_all("remove", "any");
  std::list<view_loader> views;
  for (const std::string& name : options.features) {
    columns.add().put_all(name, "number");
    // With no rows, this only checks the feature.
    views.emplace_back(client, name, options, total, reject).flush();
  }
  user_rows rows = read_argument(file, [&] {
    return user_rows{file, "day", columns.as_map(), options.decimal, options.format};
  });
  const std::vector<std::string> header = rows.columns();
  for (const view_loader& view : views)
    if (!header.empty() && std::ranges::none_of(header, [&](const std::string& column) { return view.reads(column); }))
      throw bad_usage{fmt::format("{}: {}", printable(file), lacking_column)};
  const auto has_figure = [&](value cells) {
    bool is_found = !header.empty();
    for (const member cell : cells.members())
      is_found =
          is_found || std::ranges::any_of(views, [&](const view_loader& view) { return view.reads(cell.key.text()); });
    return is_found;
  };
  std::uint64_t count = 0;
  while (const auto row = read_argument(file, [&] { return rows.next(); })) {
    if (!row->problem.empty() || !has_figure(value{row->packed}))
      reject(row->line, row->problem.empty() ? lacking_column : row->problem);
    else
      for (view_loader& view : views)
        view.add(*row);
    if (++count % rows_a_request == 0)
      bar.show(printable(file), rows.progress(), count);
  }
  for (view_loader& view : views) {
    view.flush();
    if (count > 0 && !view.is_used())
      bar.say(fmt::format("warning: no row of {} has a figure for {}", printable(file), in_quotes(view.name())));
  }
}

} // namespace

exit_status run_batch_import(const connection_options& connection, const import_options& options) {
  cluster_client client = connect_to(connection, bulk_patience);
  progress_bar bar;
  view_loader::score total;
  for (const std::string& file : options.files)
    load_views(client, options, file, total, bar);
  if (total.erased > 0)
    bar.say(fmt::format("rows from before their user was deleted were left out: {}", total.erased));
  bar.clear();
  fmt::print(
      "{}\n",
      to_json(value{
          pack_map("accepted", total.accepted, "duplicates", total.duplicates, "rejected", total.rejected).c_str()}));
  return total.rejected > 0 ? exit_status::failed : exit_status::done;
}

} // namespace troupe
