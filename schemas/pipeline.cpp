#include "schemas/pipeline.hpp"

#include "schemas/text.hpp"

namespace troupe {
namespace {

column_source read_source(const field& given) {
  if (!given)
    given.fail("is required: a column's name, or {value: TEXT} for the same in every row");
  if (!given.content().is_map())
    return {given.id(), false};
  given.allow({"value"});
  return {given["value"].id(), true};
}

std::optional<char> read_letter(const field& given, std::string_view allowed, std::string_view hint) {
  if (!given)
    return std::nullopt;
  const std::string text = given.text();
  const std::string letter = text == "tab" || text == "\\t" ? "\t" : text;
  if (letter.size() != 1 || allowed.find(letter[0]) == std::string_view::npos)
    given.fail(fmt::format("expected {}", hint));
  return letter[0];
}

} // namespace

calendar read_zone(const field& given) {
  const auto zone = calendar::named(given.text());
  if (!zone)
    given.fail(
        fmt::format("unknown time zone {}; use an IANA name, such as Asia/Shanghai or UTC", in_quotes(given.text())));
  return *zone;
}

csv_dialect csv_dialect::read(const field& given) {
  csv_dialect made;
  made.delimiter = read_letter(given["delimiter"], ",;\t|:^~ \x01", "one of , ; | : ^ ~ or a space, or tab");
  made.decimal = read_letter(given["decimal"], ".,", R"("." or ",")");
  for (const field& column : given["columns"].items())
    made.columns.push_back(column.id());
  return made;
}

parse_definition parse_definition::read(const field& given, const calendar& cluster_zone) {
  given.allow({"format", "id", "user", "action", "target", "time", "time_format", "timezone", "columns", "delimiter",
               "decimal"});
  parse_definition made;
  constexpr std::array<std::string_view, 5> formats{"csv", "tsv", "jsonl", "json", "ndjson"};
  made.format = given["format"].choice("format", formats) < 2 ? syntax::csv : syntax::json_lines;
  made.dialect = csv_dialect::read(given);
  made.user = read_source(given["user"]);
  made.action = read_source(given["action"]);
  if (given["id"])
    made.id = column_source{given["id"].id()};
  if (given["target"])
    made.target = read_source(given["target"]);
  const field time = given["time"];
  if (!time)
    time.fail("is required: the column that holds each event's time, or now");
  if (time.content().text() != "now")
    made.time = read_source(time);
  if (const field format = given["time_format"])
    made.time_format = format.id();
  made.zone = given["timezone"] ? read_zone(given["timezone"]) : cluster_zone;
  return made;
}

pipeline_definition pipeline_definition::read(const field& given, const calendar& cluster_zone) {
  given.allow({"parse", "transform"});
  pipeline_definition made{std::string{given["parse"].content().packed()}, {}};
  const auto parse =
      given["parse"] ? std::optional{parse_definition::read(given["parse"], cluster_zone)} : std::nullopt;
  // A column that becomes a part of the event is no attr, so a lookup by its name would always miss.
  const auto key_named = [&](const std::string& name) {
    const auto is_from = [&](const std::optional<column_source>& source) {
      return source && !source->is_constant && source->text == name;
    };
    return event_field::named(!parse                   ? name
                              : is_from(parse->target) ? "target"
                              : is_from(parse->user)   ? "user"
                              : is_from(parse->action) ? "action"
                                                       : name);
  };
  for (const field& step : given["transform"].one_or_many()) {
    step.allow({"lookup", "by", "split", "separator"});
    if (step["lookup"]) {
      step.allow({"lookup", "by"});
      made.transform.emplace_back(lookup_step{step["lookup"].id(), key_named(step["by"].id())});
    } else if (step["split"]) {
      step.allow({"split", "separator"});
      made.transform.emplace_back(split_step{step["split"].id(), step["separator"].id()});
    } else {
      step.fail("expected {lookup: TABLE, by: FIELD} or {split: ATTR, separator: TEXT}");
    }
  }
  return made;
}

lookup_table::lookup_table(std::shared_ptr<const std::string> packed) : packed_{std::move(packed)} {
  const value table{*packed_};
  for (const value name : table["columns"].items())
    columns_.push_back(name.text());
  rows_.reserve(table["rows"].size());
  for (const auto [key, cells] : table["rows"].members()) {
    if (!cells.is_list() || cells.size() != columns_.size())
      refuse("the row {} of a table does not have a cell for each column", in_quotes(key.text()));
    rows_.emplace(key.text(), cells);
  }
}

value lookup_table::row(std::string_view key) const {
  const auto found = rows_.find(key);
  return found == rows_.end() ? value{} : found->second;
}

} // namespace troupe
