#include "schemas/field.hpp"

#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cmath>

namespace troupe {
namespace {

bool encloses(value outer, const char* at) { return at >= outer.start() && at < outer.next().start(); }

/// The keys and indexes that lead from `outer` to `target`. A key's own path is its map's.
std::string path_to(value outer, const char* target) {
  if (outer.start() == target)
    return {};
  std::size_t index = 0;
  for (const value item : outer.items()) {
    if (encloses(item, target))
      return fmt::format("[{}]{}", index, path_to(item, target));
    ++index;
  }
  for (const auto [key, content] : outer.members())
    if (encloses(content, target))
      return fmt::format(".{}{}", printable(key.text().substr(0, limits::id_bytes)), path_to(content, target));
  return {};
}

} // namespace

void put_bare(packer& out, std::string_view spelling) {
  if (const auto plain = plain_number(spelling))
    out.put(*plain);
  else if (same_ignoring_case(spelling, "true") || same_ignoring_case(spelling, "false"))
    out.put(same_ignoring_case(spelling, "true"));
  else
    out.put(spelling);
}

void put_plain(packer& out, value written) {
  if (written.is_map()) {
    out.map(written.size());
    for (const auto [key, content] : written.members())
      put_plain(out.put(key.text()), content);
  } else if (written.is_list()) {
    out.list(written.size());
    for (const value item : written.items())
      put_plain(out, item);
  } else if (written.kind() == type::extension) {
    out.put(written.text());
  } else {
    out.put(written);
  }
}

field field::child(value content) const {
  field part = *this;
  part.content_ = content;
  part.parent_ = content_;
  part.key_ = {};
  return part;
}

field field::operator[](std::string_view key) const {
  for (const auto [name, content] : content_.members())
    if (name.text() == key)
      return child(content);
  if (*this && !content_.is_map())
    expected("a map");
  if (!*this)
    return *this;
  field missing = child({});
  missing.key_ = key;
  return missing;
}

void field::allow(std::span<const std::string_view> keys) const {
  if (*this && !content_.is_map())
    expected("a map");
  std::uint64_t seen = 0;
  for (const member entry : content_.members()) {
    const auto found = std::find(keys.begin(), keys.end(), entry.key.text());
    if (found == keys.end())
      child(entry.key).fail(unknown("key", entry.key.text(), keys));
    const std::uint64_t bit = std::uint64_t{1} << static_cast<unsigned>(found - keys.begin());
    if ((seen & bit) != 0)
      child(entry.key).fail(fmt::format("{} is given twice", in_quotes(*found)));
    seen |= bit;
  }
}

value field::list(std::size_t most_items) const {
  if (!content_.is_list())
    expected("a list");
  if (content_.size() > most_items)
    fail(fmt::format("has {} items, and the limit is {}", content_.size(), most_items));
  return content_;
}

std::vector<field> field::items() const {
  std::vector<field> found;
  if (*this)
    for (const value item : list(limits::users_per_query).items())
      found.push_back(child(item));
  return found;
}

std::vector<field> field::one_or_many() const { return *this && !content_.is_list() ? std::vector{*this} : items(); }

std::vector<std::pair<std::string, field>> field::members() const {
  if (*this && !content_.is_map())
    expected("a map");
  std::vector<std::pair<std::string, field>> found;
  absl::flat_hash_set<std::string> seen;
  for (const auto [key, content] : content_.members()) {
    std::string name = child(key).id();
    if (!seen.insert(name).second)
      child(key).fail(fmt::format("{} is given twice", in_quotes(name)));
    found.emplace_back(std::move(name), child(content));
  }
  return found;
}

bool field::is_bare() const { return content_.kind() == type::extension && content_.extension_type() == bare_scalar; }

std::string field::text() const {
  if (content_.is_string() || is_bare()) {
    if (!is_utf8(content_.text()))
      fail("is not valid UTF-8");
    return std::string{content_.text()};
  }
  if (auto digits = whole_text(content_))
    return std::move(*digits);
  expected(content_.is_number() ? "text or an exact whole number" : "text");
}

std::string field::id() const {
  std::string found = text();
  if (found.empty())
    fail("is empty");
  if (found.size() > limits::id_bytes)
    fail(fmt::format("has {} bytes, and the limit is {}", found.size(), limits::id_bytes));
  return found;
}

std::vector<std::string> field::ids() const {
  std::vector<std::string> found;
  for (const field& each : one_or_many())
    found.push_back(each.id());
  std::sort(found.begin(), found.end());
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

bool field::boolean() const {
  const std::string packed = *this ? scalar() : pack(std::nullopt);
  if (!value{packed}.is_boolean())
    expected("true or false");
  return value{packed}.boolean();
}

std::int64_t field::whole(std::int64_t least, std::int64_t most) const {
  const std::optional<number> given = content_.is_number() ? content_.number() : plain_number(content_.text());
  if (!given || *given != std::floor(*given) || *given < static_cast<number>(least) ||
      *given > static_cast<number>(most))
    expected(fmt::format("a whole number from {} to {}", least, most));
  return static_cast<std::int64_t>(*given);
}

number field::real(number least, number most) const {
  const std::optional<number> given = content_.is_number() ? content_.number() : plain_number(content_.text());
  if (!given || std::isnan(*given) || *given < least || *given > most)
    expected(fmt::format("a number from {} to {}", static_cast<double>(least), static_cast<double>(most)));
  return *given;
}

duration field::length(duration least, duration most) const {
  const auto given = content_.is_number() ? parse_duration(fmt::format("{}", static_cast<double>(content_.number())))
                                          : parse_duration(content_.text());
  if (!given)
    expected("a duration, such as 250ms, 15s, 10m, 2h or 7d");
  if (*given < least)
    fail(fmt::format("must be at least {}", format_duration(least)));
  if (*given > most)
    fail(fmt::format("must be at most {}", format_duration(most)));
  return *given;
}

moment field::time(const calendar& zone) const {
  try {
    return is_bare() ? zone.parse(content_.text()) : zone.read(content_);
  } catch (const refusal& problem) {
    fail(problem.what());
  }
}

std::string field::scalar() const {
  packer out;
  if (is_bare())
    put_bare(out, text());
  else if (content_.is_string())
    out.put(text());
  else if (content_.is_number() && std::isfinite(content_.number()))
    out.put(content_.number());
  else if (content_.is_nil() || content_.is_boolean())
    out.put(content_);
  else
    expected("text, a finite number or a boolean");
  return out.take();
}

std::size_t field::choice(std::string_view what, std::span<const std::string_view> choices) const {
  const std::string given = text();
  const auto found = std::find(choices.begin(), choices.end(), given);
  if (found == choices.end())
    fail(unknown(what, given, choices));
  return static_cast<std::size_t>(found - choices.begin());
}

void field::expected(std::string_view wanted) const {
  if (!*this)
    fail(fmt::format("is required ({})", wanted));
  if (content_.is_number())
    fail(fmt::format("expected {}, not {}", wanted, static_cast<double>(content_.number())));
  // Only the type: the text may be a password that was typed in the wrong place.
  fail(fmt::format("expected {}{}", wanted,
                   content_.is_string() || is_bare() ? "" : fmt::format(", not {}", describe_type(content_))));
}

void field::fail(std::string_view problem) const {
  const char* at = key_.empty() ? content_.start() : parent_.start();
  std::string place = path_to(root_, at);
  if (!key_.empty())
    place += fmt::format(".{}", key_);
  if (!place.empty())
    place = place.substr(place.front() == '.' ? 1 : 0) + ": ";
  if (file_ != nullptr) {
    const auto line = file_->line_at_offset.find(static_cast<std::size_t>(at - root_.start()));
    if (line != file_->line_at_offset.end())
      place = fmt::format("line {}: {}", line->second, place);
  }
  refuse("{}{}", place, problem);
}

} // namespace troupe
