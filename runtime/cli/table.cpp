#include "runtime/cli/table.hpp"

#include "schemas/json.hpp"
#include "schemas/packer.hpp"
#include "schemas/text.hpp"

#include <absl/strings/str_split.h>
#include <fmt/format.h>

#include <algorithm>

namespace troupe {
namespace {

using rows = std::vector<std::vector<std::string>>;

/// In columns of a screen, where a Chinese character takes two. fmt knows, but shows it only by padding.
std::size_t width_of(std::string_view text) {
  const std::size_t room = 2 * text.size() + 1;
  return room - (fmt::formatted_size("{:{}}", text, room) - text.size());
}

bool is_among(std::string_view key, std::initializer_list<std::string_view> keys) {
  return std::find(keys.begin(), keys.end(), key) != keys.end();
}

/// The keys of these are users' own names, which say nothing about what they hold.
bool holds_users_names(std::string_view key) { return is_among(key, {"features", "values", "attrs"}); }

bool is_table(value content) { return content.size() > 0 && content.is_list() && content.item(0).is_map(); }

std::string cell(std::string_view key, value content, const calendar& zone) {
  if (content.is_integer()) {
    if (is_among(key, {"time", "since", "until", "expires_at", "oldest", "newest", "last_snapshot", "returns_at",
                       "ends_at", "at", "loaded_at", "complete_at", "kept_from", "erased_at"}))
      return zone.format(moment_of(content));
    if (is_among(key, {"memory", "memory_budget", "journal_tail", "disk"}))
      return format_bytes(content.natural());
    if (key == "uptime")
      return fmt::format("{}s", content.natural() / 1000);
  }
  if (key == "limits" && content.is_list()) {
    std::vector<std::string> limits;
    for (const value limit : content.items())
      limits.push_back(fmt::format("{} of {} left per {}", limit["left"].integer(), limit["commands"].integer(),
                                   printable(limit["per"].text())));
    return limits.empty() ? "none" : fmt::format("{}", fmt::join(limits, ", "));
  }
  if (content.is_nil() || (content.is_string() && content.text().empty()) || (key == "tags" && content.size() == 0))
    return "-";
  return printable(content.is_string() ? std::string{content.text()} : to_json(content));
}

void add_replies(value replies, rows& out) {
  for (const value reply : replies.each()) {
    const char* label = "reply";
    for (std::string& line : printable_lines(reply.text()))
      out.push_back({std::exchange(label, ""), std::move(line)});
  }
}

void add_members(value map, const std::string& prefix, bool users_names, const calendar& zone, rows& out) {
  for (const auto [key, content] : map.members()) {
    const std::string name = prefix + printable(key.text());
    if (content.is_map() && content.size() > 0)
      add_members(content, name + '.', holds_users_names(key.text()), zone, out);
    else if ((key.text() == "replies" || key.text() == "reply") && !users_names)
      add_replies(content, out);
    else if (!is_table(content) || key.text() == "limits")
      out.push_back({name, cell(users_names ? "" : key.text(), content, zone)});
  }
}

std::string render_table(value list, const calendar& zone) {
  rows table(1);
  for (const member column : list.item(0).members())
    table[0].push_back(printable(column.key.text()));
  for (const value item : list.items()) {
    std::vector<std::string>& row = table.emplace_back();
    for (const member column : list.item(0).members())
      row.push_back(cell(column.key.text(), item[column.key.text()], zone));
  }
  return align(table);
}

} // namespace

std::vector<std::string> printable_lines(std::string_view screen) {
  std::vector<std::string> lines;
  for (const auto line : absl::StrSplit(absl::string_view{screen.data(), screen.size()}, '\n'))
    lines.push_back(printable({line.data(), line.size()}));
  return lines;
}

std::string align(const rows& table) {
  std::vector<std::size_t> widths;
  for (const auto& row : table) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], width_of(row[column]));
  }
  std::string text;
  for (const auto& row : table)
    for (std::size_t column = 0; column < row.size(); ++column)
      text += column + 1 < row.size() ? fmt::format("{:{}}  ", row[column], widths[column]) : row[column] + '\n';
  return text;
}

rows flatten(value map, const calendar& zone) {
  rows found;
  add_members(map, "", false, zone, found);
  return found;
}

std::string render(value result, const calendar& zone) {
  if (result.is_nil())
    return "ok\n";
  if (is_table(result))
    return render_table(result, zone);
  if (!result.is_map())
    return cell("", result, zone) + '\n';
  std::string text = align(flatten(result, zone));
  for (const auto [key, content] : result.members())
    if (is_table(content))
      text += (text.empty() ? "" : "\n") + render_table(content, zone);
  return text;
}

} // namespace troupe
