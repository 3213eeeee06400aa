#include "actors/gateway/export_schema.hpp"

#include "schemas/json.hpp"
#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <fmt/compile.h>

namespace troupe {
namespace {

constexpr std::size_t most_columns = 1000;

/// Stored by number.
enum seen_type : unsigned {
  seen_boolean = 1,
  seen_whole = 2,
  seen_real = 4,
  seen_text = 8,
  seen_list = 16,
  seen_scalar = 32
};

unsigned type_of(value item) {
  if (item.is_integer())
    return item.number() < 0x1p63L ? seen_whole : seen_text;
  return item.is_nil() ? 0U : item.is_boolean() ? seen_boolean : item.is_number() ? seen_real : seen_text;
}

std::string sql_type(unsigned seen) {
  const unsigned items = seen & (seen_list - 1);
  const std::string scalar = items == seen_boolean                ? "BOOLEAN"
                             : items == seen_whole                ? "BIGINT"
                             : (items & ~seen_whole) == seen_real ? "DOUBLE"
                                                                  : "VARCHAR";
  return (seen & seen_list) == 0 ? scalar : (seen & seen_scalar) == 0 ? scalar + "[]" : "VARCHAR";
}

std::string utc_text(moment time) {
  const auto date = std::chrono::floor<std::chrono::days>(time);
  const std::chrono::year_month_day civil{date};
  const std::chrono::hh_mm_ss clock{time - date};
  return fmt::format(FMT_COMPILE("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z"), int{civil.year()},
                     unsigned{civil.month()}, unsigned{civil.day()}, clock.hours().count(), clock.minutes().count(),
                     clock.seconds().count(), clock.subseconds().count());
}

} // namespace

export_schema::export_schema(value saved) {
  for (const value each : saved.items())
    add({std::string{each.item(0).text()}, std::string{each.item(1).text()},
         static_cast<unsigned>(each.item(2).natural())});
}

std::string export_schema::packed() const {
  packer out;
  out.list(columns_.size());
  for (const column& each : columns_)
    out.put_list(each.attr, each.name, each.seen);
  return out.take();
}

export_schema::column& export_schema::add(column added) {
  by_attr_[added.attr] = columns_.size();
  taken_.insert(lower_case(added.name));
  return columns_.emplace_back(std::move(added));
}

export_schema::column* export_schema::column_for(std::string_view attr) {
  if (const auto found = by_attr_.find(absl::string_view{attr.data(), attr.size()}); found != by_attr_.end())
    return &columns_[found->second];
  if (columns_.size() == most_columns || attr.size() > limits::id_bytes)
    return nullptr;
  std::string name{attr};
  while (taken_.contains(lower_case(name)))
    name.insert(0, "attr_");
  return &add({std::string{attr}, std::move(name)});
}

std::string export_schema::line_for(value event) {
  collector cells;
  collector others;
  for (const auto [key, content] : event.members())
    if (key.text() == "time")
      cells.add().put_all(key, utc_text(moment_of(content)));
    else if (key.text() != "attrs")
      cells.add().put_all(key, content);
  for (const auto [attr, content] : event["attrs"].members()) {
    if (content.is_nil())
      continue;
    column* const own = column_for(attr.text());
    if (own == nullptr) {
      others.add().put_all(attr, content);
      continue;
    }
    own->seen |= content.is_list() ? seen_list : seen_scalar;
    for (const value item : content.each())
      own->seen |= type_of(item);
    cells.add().put_all(own->name, content);
  }
  if (others.count() > 0)
    cells.add().put_all("other_attrs", to_json(value{others.as_map().c_str()}));
  return to_json(value{cells.as_map().c_str()}) + '\n';
}

std::string export_schema::json() const {
  collector types;
  for (const std::string_view name : {"id", "user", "action", "target", "time", "other_attrs"})
    types.add().put_all(name, name == "time" ? "TIMESTAMP" : "VARCHAR");
  for (const column& each : columns_)
    types.add().put_all(each.name, sql_type(each.seen));
  return to_json(value{types.as_map().c_str()}) + '\n';
}

} // namespace troupe
