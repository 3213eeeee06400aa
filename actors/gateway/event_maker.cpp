#include "actors/gateway/event_maker.hpp"

#include "actors/gateway/cells.hpp"
#include "actors/gateway/line_reader.hpp"
#include "schemas/hash.hpp"
#include "schemas/json.hpp"
#include "schemas/text.hpp"

#include <fmt/compile.h>

namespace troupe {
namespace {

using cell_type = column_source::cell_type;

bool is_nested(value content) {
  for (const value item : content.items())
    if (item.is_map() || item.is_list())
      return true;
  return content.is_map();
}

/// Names each scalar and plain list of a record by its path, as in `a.b` or `items.0.id`. What is
/// under `attrs` needs no prefix.
class flattener {
public:
  flattener(const parse_definition& parse, const record& source) : parse_{parse} {
    columns_.reserve(source.packed.size());
    add("", value{source.packed});
  }
  /// Has the record's columns, and those of one element of its list.
  flattener(const flattener& common, value item)
      : listed{item}, parse_{common.parse_}, columns_{common.columns_}, count_{common.count_} {
    add(parse_.each, item);
  }

  std::size_t size() const { return columns_.size(); }
  /// It lasts until `out` is changed.
  value columns_in(packer& out) const {
    out.clear();
    return value{out.map(count_).put(raw{columns_.bytes()}).bytes()};
  }

  std::optional<value> listed; ///< What is at the parse's `each`.

private:
  void add(std::string_view path, value content, std::size_t depth = 0) {
    if (columns_.size() > 2 * line_reader::longest_line || depth > limits::nesting || path.size() > kib)
      refuse("the record is too large, or is nested too deeply");
    if (content.is_string() && std::binary_search(parse_.json_columns.begin(), parse_.json_columns.end(), path))
      content = value{kept_.emplace_front(read_json(path, content.text()))};
    if (!path.empty() && path == parse_.each && !listed && (content.is_list() || content.is_map()))
      listed = content;
    else if (is_nested(content))
      add_parts(path.empty() || path == "attrs" ? "" : std::string{path} + '.', content, depth + 1);
    else if (!content.is_nil())
      add_column(path, content);
  }

  void add_column(std::string_view path, value content) {
    columns_.put_all(path, content);
    ++count_;
  }

  static std::string read_json(std::string_view path, std::string_view text) {
    try {
      return trim(text).empty() ? pack(std::nullopt) : from_json(text);
    } catch (const refusal& problem) {
      refuse("{}: {}", in_quotes(path), problem.what());
    }
  }

  void add_parts(const std::string& prefix, value content, std::size_t depth) {
    for (const auto [key, part] : content.members())
      if (prefix.empty() && key.is_string())
        add(key.text(), part, depth);
      else
        add(prefix + whole_text(key).value_or(std::string{key.text()}), part, depth);
    std::size_t index = 0;
    for (const value item : content.items())
      add(prefix + std::to_string(index++), item, depth);
  }

  const parse_definition& parse_;
  packer columns_;
  std::size_t count_ = 0;
  std::forward_list<std::string> kept_;
};

/// The first that is not blank, and its column.
std::pair<value, std::string_view> first_of(value columns, const column_source& source) {
  for (const std::string& name : source.columns)
    if (const value found = columns[name]; !found.is_nil() && !(found.is_string() && found.text().empty()))
      return {found, name};
  return {source.fallback.empty() ? value{} : value{source.fallback},
          source.columns.empty() ? std::string_view{} : source.columns.front()};
}

/// Empty if it is blank.
std::string read_text(value columns, const column_source& source) {
  const auto [given, column] = first_of(columns, source);
  if (given.is_string() || given.is_nil())
    return std::string{given.text()};
  if (auto digits = whole_text(given))
    return std::move(*digits);
  refuse("{} must be text or an exact whole number", in_quotes(column));
}

[[noreturn]] void refuse_blank(std::string_view part, const column_source& source) {
  refuse("the {} is blank: there is nothing in {}", part,
         in_quotes(fmt::format("{}", fmt::join(source.columns, "\" or \""))));
}

std::string require_text(value columns, const column_source& source, std::string_view part) {
  std::string text = read_text(columns, source);
  if (text.empty())
    refuse_blank(part, source);
  return text;
}

bool is_among(const std::vector<std::string_view>& names, std::string_view name) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

std::optional<bool> read_truth(value given) {
  const std::string word = lower_case(given.is_string() ? std::string{trim(given.text())} : to_json(given));
  for (const auto& [yes, no] : {std::pair{"true", "false"}, {"1", "0"}, {"yes", "no"}, {"y", "n"}, {"t", "f"}})
    if (word == yes || word == no)
      return word == yes;
  return std::nullopt;
}

/// Ids are made from this, so it can never change. It does not depend on how a name or a number
/// was spelt, nor on what the definitions made of them.
std::uint64_t fingerprint(std::string_view name, value content) {
  thread_local packer plain;
  plain.clear();
  plain.put(lower_case(name));
  for (const value item : content.each()) {
    const auto reading = item.is_number() ? item.number() : read_local_number(item.text(), std::nullopt).reading;
    if (reading)
      plain.put(*reading);
    else
      plain.put(item);
  }
  return hash_of(plain.bytes());
}

} // namespace

std::string event_maker::id_by_content(std::uint64_t content, std::uint64_t earlier) {
  return earlier == 0 ? fmt::format(FMT_COMPILE("{:016x}"), content) : fmt::format("{:016x}-{}", content, earlier);
}

event_maker::event_maker(const parse_definition& parse) : parse_{parse} {
  for (const column_source* source : parse.event_sources())
    event_columns_.insert(event_columns_.end(), source->columns.begin(), source->columns.end());
  for (const auto& [name, source] : parse.attrs) {
    declared_names_.emplace_back(name);
    declared_names_.insert(declared_names_.end(), source.columns.begin(), source.columns.end());
  }
}

std::optional<moment> event_maker::read_time(value given, std::string_view column) const {
  if (parse_.time && given.start() == parse_.time->fallback.data() && given.text() == "now")
    return std::nullopt;
  if (parse_.time_formats.empty() || (!given.is_string() && !given.is_number()))
    return parse_.zone.read(given);
  const std::string text = given.is_string() ? std::string{given.text()} : to_json(given);
  for (const std::string& format : parse_.time_formats) {
    try {
      return parse_.zone.parse(text, format == "iso" ? "" : format);
    } catch (const refusal&) {
      if (&format == &parse_.time_formats.back() && parse_.time_formats.size() == 1)
        throw;
    }
  }
  refuse("{} in {} fits none of the time_format list", in_quotes(text), in_quotes(column));
}

void event_maker::put_attr(packer& out, const std::string& name, const column_source& source, value given) const {
  const auto require = [&](const auto& converted, std::string_view wanted) {
    if (!converted)
      refuse("attr {} must be {}, and is {}", in_quotes(name), wanted,
             in_quotes(given.is_string() ? given.text() : to_json(given)));
    out.put(*converted);
  };
  switch (source.as) {
  case cell_type::any: out.put(given); break;
  case cell_type::text: out.put(given.is_string() ? std::string{given.text()} : to_json(given)); break;
  case cell_type::number:
    require(given.is_number() ? given.number() : read_declared_number(trim(given.text()), parse_.dialect.decimal),
            "a number");
    break;
  case cell_type::boolean: require(read_truth(given), "true or false"); break;
  case cell_type::time: require(read_time(given, name), "a time"); break;
  case cell_type::list:
    if (given.is_string() && given.text().starts_with('['))
      out.put(raw{from_json(given.text())});
    else
      (given.is_list() ? out : out.list(1)).put(given);
  }
}

std::uint64_t event_maker::collect_attrs(value columns, bool needs_hash) {
  attrs_.clear();
  attr_count_ = 0;
  std::uint64_t hash = 0; // A sum, so that the order of columns does not count.
  for (const auto [name, content] : columns.members()) {
    if (is_among(event_columns_, name.text()))
      continue;
    hash += needs_hash ? fingerprint(name.text(), content) : 0;
    if (!parse_.keeps_other_columns || is_among(declared_names_, name.text()))
      continue;
    attrs_.put_all(name, content);
    ++attr_count_;
  }
  for (const auto& [name, source] : parse_.attrs)
    if (const value given = first_of(columns, source).first; !given.is_nil()) {
      put_attr(attrs_.put(name), name, source, given);
      ++attr_count_;
    }
  check_event_size(attrs_.size());
  return hash;
}

void event_maker::make_one(value columns, std::size_t index, bool is_listed, receiver& to) {
  for (const condition& test : parse_.where) {
    // The columns that hold the event's ids are text, however the test wrote its value.
    const value given = columns[test.subject.attr_name];
    const auto as_number = given.is_string() && !test.comparable(given) ? plain_number(given.text()) : std::nullopt;
    if (!test.holds(as_number ? value{pack(*as_number).c_str()} : given))
      return to.skip();
  }
  const std::string user = require_text(columns, parse_.user, "user");
  const std::string action = require_text(columns, parse_.action, "action");
  const std::string target = parse_.target ? read_text(columns, *parse_.target) : "";
  std::optional<moment> time;
  if (parse_.time) {
    const auto [given, column] = first_of(columns, *parse_.time);
    if (given.is_nil())
      refuse_blank("time", *parse_.time);
    time = read_time(given, column);
  }
  std::string id = parse_.id ? read_text(columns, *parse_.id) : "";
  const std::uint64_t attrs_hash = collect_attrs(columns, id.empty());
  event_.clear();
  if (id.empty())
    id = to.id_for(hash_of(event_.put_all(user, action, target, time).bytes(), attrs_hash), index);
  else if (const std::string_view column = first_of(columns, *parse_.id).second;
           is_listed && column != parse_.each && !column.starts_with(parse_.each + '.'))
    id += fmt::format(".{}", index);

  event_.clear();
  event_.map(4 + (target.empty() ? 0U : 1U) + (time ? 1U : 0U));
  event_.put_all("id", id, "user", user, "action", action, "attrs").map(attr_count_).put(raw{attrs_.bytes()});
  if (!target.empty())
    event_.put_all("target", target);
  // A count of milliseconds is quickest to read, but is understood only from 1990 to 2100.
  if (time && *time > moment{24h * 365 * 21} && *time < moment{24h * 365 * 129})
    event_.put_all("time", *time);
  else if (time)
    event_.put_all("time", calendar{}.format(*time));
  to.take(event_.bytes());
}

std::string event_maker::user_in(const record& source) const {
  packer columns;
  return read_text(flattener{parse_, source}.columns_in(columns), parse_.user);
}

void event_maker::make(const record& source, receiver& to) {
  const auto attempt = [&](auto work) {
    try {
      work();
    } catch (const refusal& problem) {
      // Any other is not the record's fault.
      if (problem.reason().code != error_code::bad_request)
        throw;
      to.reject(problem.what());
    }
  };
  if (!source.problem.empty())
    return to.reject(source.problem);
  if (parse_.format == parse_definition::syntax::csv && parse_.json_columns.empty())
    return attempt([&] { make_one(value{source.packed}, 0, false, to); });
  attempt([&] {
    const flattener common{parse_, source};
    if (!common.listed)
      return make_one(common.columns_in(columns_), 0, false, to);
    if (common.listed->each() == nullptr)
      return to.skip();
    if (common.listed->size() * common.size() > limits::expanded_bytes)
      refuse("its events would come to more than {}", format_bytes(limits::expanded_bytes));
    std::size_t index = 0;
    for (const value item : common.listed->each()) {
      attempt([&] { make_one(flattener{common, item}.columns_in(columns_), index, true, to); });
      ++index;
    }
  });
}

} // namespace troupe
