#include "actors/gateway/record_source.hpp"

#include "actors/gateway/cells.hpp"
#include "actors/gateway/csv_reader.hpp"
#include "schemas/framer.hpp"
#include "schemas/json.hpp"
#include "schemas/text.hpp"

#include <set>

namespace troupe {
namespace {

required_columns required_by(const parse_definition& parse) {
  required_columns required;
  for (const column_source* source : parse.event_sources())
    // Those within JSON are not in the header.
    if (source->fallback.empty() &&
        (parse.json_columns.empty() || source->columns.front().find('.') == std::string::npos))
      required.push_back(source->columns);
  for (const std::string& name : parse.json_columns)
    if (name.find('.') == std::string::npos)
      required.push_back({name});
  return required;
}

class csv_source final : public record_source {
public:
  csv_source(byte_source& bytes, const parse_definition& parse, value attrs)
      : lines_{bytes}, reader_{lines_, parse.dialect, required_by(parse)} {
    using cell_type = column_source::cell_type;
    for (const std::string& name : reader_.columns())
      columns_.push_back({name});
    for (const auto [name, use] : attrs.members())
      adopt(name.text(),
            use.text() == "number" ? reading::number
            : use.text() == "list" ? reading::plain
                                   : reading::any,
            false);
    for (const condition& test : parse.where)
      adopt(test.subject.attr_name, reading::any, false);
    for (const auto& [name, source] : parse.attrs)
      for (const std::string& each : source.columns)
        adopt(each,
              source.as == cell_type::number || attrs[name].text() == "number" ? reading::number
              : source.as == cell_type::any                                    ? reading::any
                                                                               : reading::text,
              true);
    for (const std::string& name : parse.json_columns)
      adopt(name, reading::text, true);
    for (const column_source* source : parse.event_sources())
      for (const std::string& name : source->columns)
        adopt(name, reading::id, true);
  }

  std::optional<record> next() override {
    std::optional<csv_row> row = reader_.next();
    if (!row)
      return std::nullopt;
    record made{row->line, {}, std::move(row->problem), std::move(row->text)};
    try {
      if (made.problem.empty())
        made.packed = pack_cells(row->cells);
    } catch (const refusal& problem) {
      made.problem = problem.what();
    }
    return made;
  }

  std::string_view preamble() const override { return reader_.header_line(); }

  std::vector<std::string> columns() const override {
    std::vector<std::string> names;
    names.reserve(columns_.size());
    for (const column& each : columns_)
      names.push_back(each.name);
    return names;
  }

private:
  enum class reading : std::uint8_t { any, number, plain, text, id };

  struct column {
    std::string name;
    reading as = reading::any;
  };

  /// Spells a column's name as the definitions do, unless they have two spellings.
  void adopt(std::string_view name, reading as, bool insists) {
    const auto index = reader_.column_named(name);
    if (index && (insists || reader_.columns()[*index] == name || !adopted_.contains(*index))) {
      columns_[*index] = {std::string{name}, as == reading::any ? columns_[*index].as : as};
      adopted_.insert(*index);
    }
  }

  std::string pack_cells(const std::vector<std::string>& cells) {
    cells_.clear();
    cells_.map(static_cast<std::size_t>(
        std::count_if(cells.begin(), cells.end(), [](const auto& cell) { return !cell.empty(); })));
    for (std::size_t index = 0; index < cells.size(); ++index) {
      const auto& [name, as] = columns_[index];
      if (cells[index].empty())
        continue;
      cells_.put(name);
      if (as >= reading::text)
        cells_.put(as == reading::id ? cell_id(cells[index]) : cells[index]);
      else if (as == reading::plain)
        put_cell(cells_, cells[index]);
      else
        reader_.put_typed(cells_, name, cells[index], as == reading::number);
    }
    return std::string{cells_.bytes()};
  }

  line_reader lines_;
  csv_reader reader_;
  std::vector<column> columns_;
  std::set<std::size_t> adopted_;
  packer cells_;
};

record object_record(std::uint64_t number, std::string packed, std::string text) {
  const value found{packed};
  std::string problem = found.is_map() ? "" : fmt::format("expected an object, not {}", describe_type(found));
  return {number, std::move(packed), std::move(problem), std::move(text)};
}

class json_source final : public record_source {
public:
  json_source(byte_source& bytes, bool is_file) : lines_{bytes}, is_first_of_file_{is_file} {}

  std::optional<record> next() override {
    while (auto line = lines_.next()) {
      const std::string_view text = trim(line->text);
      if (text.empty())
        continue;
      if (std::exchange(is_first_of_file_, false) &&
          (text == "{" || text == "[" || (text.starts_with('[') && trim(text.substr(1)).starts_with('{'))))
        refuse("line {}: expected one JSON object on each line; `jq -c '.[]'` makes that from a list", line->number);
      try {
        if (line->too_long)
          refuse("the line is longer than {}", format_bytes(line_reader::longest_line));
        std::string packed = from_json(text);
        return object_record(line->number, std::move(packed), std::move(line->text));
      } catch (const refusal& problem) {
        return record{line->number, {}, problem.what(), std::move(line->text)};
      }
    }
    return std::nullopt;
  }

private:
  line_reader lines_;
  bool is_first_of_file_;
};

/// Gives each item of a list, or else the one value.
class listed_source final : public record_source {
public:
  listed_source(std::string packed, bool is_json)
      : packed_{std::move(packed)}, rest_{value{packed_}.each()}, is_json_{is_json} {}

  std::optional<record> next() override {
    if (rest_ == nullptr)
      return std::nullopt;
    const value item = *rest_;
    ++rest_;
    return object_record(++count_, std::string{item.packed()}, is_json_ ? to_json(item) : std::string{item.packed()});
  }

private:
  std::string packed_;
  elements<value> rest_;
  bool is_json_;
  std::uint64_t count_ = 0;
};

/// Its values follow each other, and a record's number stands for its line.
class msgpack_source final : public record_source {
public:
  explicit msgpack_source(byte_source& bytes) : bytes_{bytes} {}

  std::optional<record> next() override {
    while (true) {
      if (auto found = items_ ? items_->next() : std::nullopt) {
        found->line = ++count_;
        return found;
      }
      const result<std::size_t> size = framer_.measure(std::string_view{buffer_}.substr(start_));
      if (!size)
        refuse("record {} is not MessagePack, is larger than 16 MiB, or is nested too deeply", count_ + 1);
      if (*size > 0) {
        items_.emplace(buffer_.substr(std::exchange(start_, start_ + *size), *size), false);
        continue;
      }
      const std::string_view piece = bytes_.read();
      if (piece.empty() && start_ < buffer_.size())
        refuse("record {} is cut off", count_ + 1);
      if (piece.empty())
        return std::nullopt;
      buffer_.erase(0, std::exchange(start_, 0)).append(piece);
    }
  }

private:
  byte_source& bytes_;
  framer framer_;
  std::string buffer_;
  std::size_t start_ = 0;
  std::optional<listed_source> items_;
  std::uint64_t count_ = 0;
};

std::unique_ptr<record_source> open_format(byte_source& bytes, const parse_definition& parse, value attrs,
                                           bool is_file) {
  if (parse.format == parse_definition::syntax::csv)
    return std::make_unique<csv_source>(bytes, parse, attrs);
  if (parse.format == parse_definition::syntax::json)
    return std::make_unique<json_source>(bytes, is_file);
  return std::make_unique<msgpack_source>(bytes);
}

class message_source final : public record_source {
public:
  message_source(std::string_view message, const parse_definition& parse, value attrs)
      : bytes_{bytes_in(message)}, records_{open_format(*bytes_, parse, attrs, false)} {}

  std::optional<record> next() override { return records_->next(); }
  std::string_view preamble() const override { return records_->preamble(); }

private:
  std::unique_ptr<byte_source> bytes_;
  std::unique_ptr<record_source> records_;
};

} // namespace

std::unique_ptr<record_source> open_records(byte_source& bytes, const parse_definition& parse, value attrs) {
  return open_format(bytes, parse, attrs, true);
}

std::unique_ptr<record_source> records_in(std::string_view message, const parse_definition& parse, value attrs) {
  const std::string_view text = trim(message);
  const std::string_view first_line = trim(text.substr(0, text.find('\n')));
  const bool is_lines = first_line.starts_with('{') && first_line.ends_with('}');
  if (parse.format == parse_definition::syntax::json && !is_lines && !text.empty())
    return std::make_unique<listed_source>(from_json(text), true);
  return std::make_unique<message_source>(message, parse, attrs);
}

} // namespace troupe
