#include "schemas/pattern.hpp"

#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <re2/re2.h>

namespace troupe {

pattern::pattern(const field& given) {
  const std::string text = given.text();
  if (text.size() > limits::pattern_bytes)
    given.fail(fmt::format("is longer than {}", format_bytes(limits::pattern_bytes)));
  // Requests bring the same few again and again.
  thread_local std::map<std::string, std::shared_ptr<const RE2>> recent;
  if (recent.size() > 64)
    recent.clear();
  std::shared_ptr<const RE2>& known = recent[text];
  if (!known) {
    RE2::Options options{RE2::Quiet};
    options.set_max_mem(mib);
    known = std::make_shared<const RE2>(text, options);
  }
  compiled_ = known;
  if (!compiled_->ok())
    given.fail(fmt::format("not a valid regular expression: {}", printable(compiled_->error())));
}

std::optional<pattern> pattern::read(const field& given) {
  return given && !given.is_none() ? std::optional{pattern{given}} : std::nullopt;
}

bool pattern::found_in(std::string_view text) const { return RE2::PartialMatch(text, *compiled_); }

bool pattern::found_in_command(std::string_view command) const {
  if (found_in(command))
    return true;
  const std::string plain = upper_case(trim(command));
  return plain != command && found_in(plain);
}

bool pattern::matches_all_of(std::string_view text) const { return RE2::FullMatch(text, *compiled_); }

std::string_view pattern::first_in(std::string_view text) const {
  std::array<re2::StringPiece, 2> groups;
  const int wanted = std::min(compiled_->NumberOfCapturingGroups(), 1);
  compiled_->Match(text, 0, text.size(), RE2::UNANCHORED, groups.data(), wanted + 1);
  const re2::StringPiece found = groups.at(static_cast<std::size_t>(wanted));
  return {found.data(), found.size()};
}

bool any_found_in(const std::vector<pattern>& patterns, std::string_view text) {
  return std::any_of(patterns.begin(), patterns.end(), [&](const pattern& each) { return each.found_in(text); });
}

} // namespace troupe
