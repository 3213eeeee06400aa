#include "actors/gateway/record_source.hpp"

#include "actors/gateway/cells.hpp"
#include "actors/gateway/csv_reader.hpp"
#include "schemas/json.hpp"
#include "schemas/text.hpp"

#include <set>

namespace troupe {
namespace {

class csv_source final : public record_source {
public:
  csv_source(line_reader& lines, const parse_definition& parse, value attrs)
      : reader_{lines, parse.dialect, event_columns(parse)} {
    for (const std::string& name : reader_.columns())
      columns_.push_back({name});
    for (const auto [name, use] : attrs.members())
      adopt(name.text(), use.text() == "number" ? reading::number
                         : use.text() == "list" ? reading::plain
                                                : reading::any);
    for (const std::string& name : event_columns(parse))
      adopt(name, reading::text);
  }

  std::optional<record> next() override {
    std::optional<csv_row> row = reader_.next();
    if (!row)
      return std::nullopt;
    record made{row->line, {}, std::move(row->problem)};
    try {
      if (made.problem.empty())
        made.packed = pack_cells(row->cells);
    } catch (const refusal& problem) {
      made.problem = problem.what();
    }
    return made;
  }

private:
  enum class reading : std::uint8_t { any, number, plain, text };

  struct column {
    std::string name;
    reading as = reading::any;
  };

  /// Spells a column's name as the definitions do, unless they have two spellings.
  void adopt(std::string_view name, reading as) {
    const auto index = reader_.column_named(name);
    if (index && (as == reading::text || reader_.columns()[*index] == name || !adopted_.contains(*index))) {
      columns_[*index] = {std::string{name}, as};
      adopted_.insert(*index);
    }
  }

  std::string pack_cells(const std::vector<std::string>& cells) const {
    collector out;
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const auto& [name, as] = columns_[index];
      if (cells[index].empty())
        continue;
      packer& content = out.add().put(name);
      if (as == reading::text)
        content.put(cell_id(cells[index]));
      else if (as == reading::plain)
        put_cell(content, cells[index]);
      else
        reader_.put_typed(content, name, cells[index], as == reading::number);
    }
    return out.as_map();
  }

  csv_reader reader_;
  std::vector<column> columns_;
  std::set<std::size_t> adopted_;
};

class json_source final : public record_source {
public:
  explicit json_source(line_reader& lines) : lines_{lines} {}

  std::optional<record> next() override {
    while (const auto line = lines_.next()) {
      const std::string_view text = trim(line->text);
      if (text.empty())
        continue;
      if (std::exchange(is_first_, false) && (text.starts_with('[') || text == "{"))
        refuse("line {}: expected one JSON object on each line; `jq -c '.[]'` makes that from a list", line->number);
      try {
        if (line->too_long)
          refuse("the line is longer than {}", format_bytes(line_reader::longest_line));
        return record{line->number, read_object(text), {}};
      } catch (const refusal& problem) {
        return record{line->number, {}, problem.what()};
      }
    }
    return std::nullopt;
  }

private:
  static std::string read_object(std::string_view text) {
    const std::string packed = from_json(text);
    if (!value{packed}.is_map())
      refuse("expected a JSON object, not {}", describe_type(value{packed}));
    collector out;
    flatten(value{packed}, "", out);
    return out.as_map();
  }

  /// `{"a": {"b": 1}}` has the column `a.b`. What is under `attrs` needs no prefix.
  static void flatten(value object, const std::string& prefix, collector& out) {
    for (const auto [key, content] : object.members()) {
      const std::string name = prefix + std::string{key.text()};
      if (out.size() > 2 * line_reader::longest_line)
        refuse("the event is larger than {} KiB", limits::event_bytes / kib);
      if (content.is_map())
        flatten(content, name == "attrs" ? "" : name + '.', out);
      else if (!content.is_nil())
        out.add().put_all(name, content);
    }
  }

  line_reader& lines_;
  bool is_first_ = true;
};

} // namespace

std::vector<std::string> event_columns(const parse_definition& parse) {
  std::vector<std::string> names;
  for (const auto& source :
       {std::optional{parse.user}, std::optional{parse.action}, parse.id, parse.target, parse.time})
    if (source && !source->is_constant)
      names.push_back(source->text);
  return names;
}

std::unique_ptr<record_source> open_records(line_reader& lines, const parse_definition& parse, value attrs) {
  if (parse.format == parse_definition::syntax::csv)
    return std::make_unique<csv_source>(lines, parse, attrs);
  return std::make_unique<json_source>(lines);
}

} // namespace troupe
