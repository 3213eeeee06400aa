#include "schemas/parse.hpp"

#include "schemas/encoding.hpp"
#include "schemas/text.hpp"

namespace troupe {
namespace {

std::vector<std::string> read_columns(const field& given) {
  std::vector<std::string> names;
  for (const field& each : given.one_or_many())
    names.push_back(each.id());
  if (names.empty())
    given.fail("is required: a column's name, a list of names to try, or {value: TEXT} for the same in every row");
  return names;
}

column_source read_source(const field& given) {
  if (!given.content().is_map())
    return {read_columns(given)};
  if (given["value"]) {
    given.allow({"value"});
    return {{}, pack(given["value"].id())};
  }
  given.allow({"from", "default", "value"});
  return {read_columns(given["from"]), given["default"] ? pack(given["default"].id()) : ""};
}

column_source read_attr(const std::string& name, const field& given) {
  if (!given.content().is_map())
    return {given ? read_columns(given) : std::vector{name}};
  given.allow({"from", "default", "value", "type"});
  constexpr std::array<std::string_view, 6> types{"any", "text", "number", "boolean", "time", "list"};
  column_source made{given["from"]    ? read_columns(given["from"])
                     : given["value"] ? std::vector<std::string>{}
                                      : std::vector{name}};
  if (given["type"])
    made.as = static_cast<column_source::cell_type>(given["type"].choice("type", types));
  if (const field fallback = given[given["value"] ? "value" : "default"]) {
    // An importer gets it as text, and must come to the same value.
    packer typed;
    if (made.as == column_source::cell_type::text)
      typed.put(fallback.text());
    else if (const std::string scalar = fallback.scalar(); value{scalar}.is_string())
      put_bare(typed, value{scalar}.text());
    else
      typed.put(raw{scalar});
    made.fallback = typed.take();
  }
  return made;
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
  if (given["encoding"])
    made.encoding = read_encoding(given["encoding"]);
  return made;
}

parse_definition parse_definition::read(const field& given, const calendar& cluster_zone) {
  parse_definition made;
  made.zone = cluster_zone;
  if (!given) {
    made.user = {{"user"}};
    made.action = {{"action"}};
    made.id = column_source{{"id"}};
    made.target = column_source{{"target"}};
    made.time = column_source{{"time"}, pack("now")};
    return made;
  }
  given.allow({"format", "id", "user", "action", "target", "time", "time_format", "timezone", "columns", "delimiter",
               "decimal", "encoding", "json", "each", "where", "attrs", "other_columns"});
  constexpr std::array<std::string_view, 6> formats{"csv", "tsv", "jsonl", "json", "ndjson", "msgpack"};
  const std::size_t format = given["format"].choice("format", formats);
  made.format = format < 2 ? syntax::csv : format < 5 ? syntax::json : syntax::msgpack;
  made.dialect = csv_dialect::read(given);
  if (given["timezone"])
    made.zone = read_zone(given["timezone"]);
  made.json_columns = given["json"].ids();
  made.each = given["each"] ? given["each"].id() : "";
  made.where = read_conditions(given["where"], made.zone, true);
  made.user = read_source(given["user"]);
  made.action = read_source(given["action"]);
  if (given["id"])
    made.id = column_source{read_columns(given["id"])};
  if (given["target"])
    made.target = read_source(given["target"]);
  const field time = given["time"];
  if (!time)
    time.fail("is required: the column that holds each event's time, or now");
  if (time.content().text() != "now")
    made.time = read_source(time);
  for (const field& each : given["time_format"].one_or_many())
    made.time_formats.push_back(each.id());
  for (const auto& [name, source] : given["attrs"].members())
    made.attrs.emplace_back(name, read_attr(name, source));
  constexpr std::array<std::string_view, 2> fates{"keep", "drop"};
  made.keeps_other_columns = !given["other_columns"] || given["other_columns"].choice("choice", fates) == 0;
  return made;
}

std::vector<const column_source*> parse_definition::event_sources() const {
  std::vector<const column_source*> sources{&user, &action};
  for (const auto* source : {&id, &target, &time})
    if (*source)
      sources.push_back(&**source);
  return sources;
}

} // namespace troupe
