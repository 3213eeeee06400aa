#include "runtime/cli/shell_syntax.hpp"

#include "schemas/text.hpp"
#include "schemas/yaml.hpp"

#include <algorithm>

namespace troupe {
namespace {

bool is_quote(char letter) { return letter == '"' || letter == '\''; }

/// Text stays as it was typed, so 007 and 1.50 are not numbers.
std::string read_value(const field_spec& spec, std::string_view word) {
  if ((spec.type == field_type::ids || spec.name == "users") && word.find(',') != std::string_view::npos &&
      !is_quote(word.front()) && word.front() != '[')
    refuse("{}: write a list in brackets, as in [a, b], and one text with a comma in quotes", spec.name);
  const bool is_list = word.starts_with('[');
  if (spec.type == field_type::id || spec.type == field_type::text || (spec.type == field_type::ids && !is_list))
    return pack(unquote(word));
  if (spec.type == field_type::list && !is_list)
    return word.starts_with('{') ? pack_list(raw{from_yaml(word)}) : pack_list(unquote(word));
  try {
    return from_yaml(word);
  } catch (const refusal& problem) {
    refuse("{}: {}; put quotes round text that starts with a sign such as @ or *", spec.name, problem.what());
  }
}

} // namespace

std::vector<std::string> split_words(std::string_view line) {
  std::vector<std::string> words(1);
  char quote = 0;
  int depth = 0;
  for (std::size_t at = 0; at < line.size(); ++at) {
    const char letter = line[at];
    std::string& word = words.back();
    if (quote == 0 && depth == 0 && (letter == ' ' || letter == '\t')) {
      words.resize(words.size() + (word.empty() ? 0 : 1));
      continue;
    }
    // An apostrophe within a word is only an apostrophe.
    const bool starts_value = word.empty() || std::string_view{"=[{,: "}.find(word.back()) != std::string_view::npos;
    word += letter;
    if (quote == '"' && letter == '\\' && at + 1 < line.size())
      word += line[++at];
    else if (quote != 0)
      quote = letter == quote ? '\0' : quote;
    else if (is_quote(letter) && starts_value)
      quote = letter;
    else if (letter == '[' || letter == '{')
      ++depth;
    else if (letter == ']' || letter == '}')
      depth = std::max(depth - 1, 0);
  }
  if (quote != 0 || depth != 0)
    refuse("a {} is not closed", quote != 0 ? "quote" : "bracket");
  if (words.back().empty())
    words.pop_back();
  return words;
}

std::string unquote(std::string_view word) {
  if (word.empty() || !is_quote(word.front()))
    return std::string{word};
  const std::string packed = from_yaml(word);
  return std::string{value{packed}.text()};
}

std::string read_fields(const command_spec& command, std::span<const std::string> words, const std::string& lease) {
  if (words.size() == 1 && words[0].starts_with('{') && command.name != "event.put")
    return from_yaml(words[0]);
  if (words.size() == 1 && words[0].starts_with('{'))
    if (std::string whole = from_yaml(words[0]); !value{whole}["events"].is_nil())
      return whole;

  std::vector<std::string_view> names;
  names.reserve(command.fields.size());
  for (const field_spec& spec : command.fields)
    names.push_back(spec.name);
  std::map<std::string_view, std::string> given;
  std::vector<std::string_view> bare;
  for (const std::string_view word : words) {
    const std::size_t end = word.find_first_not_of("abcdefghijklmnopqrstuvwxyz_");
    if (end == 0 || end == std::string_view::npos || word[end] != '=') {
      bare.push_back(word);
      continue;
    }
    const auto name = std::find(names.begin(), names.end(), word.substr(0, end));
    if (name == names.end())
      refuse("{}", unknown("field", word.substr(0, end), names));
    given[*name] = read_value(command.fields[static_cast<std::size_t>(name - names.begin())], word.substr(end + 1));
  }

  std::vector<const field_spec*> lacking;
  for (const field_spec& spec : command.fields)
    if (spec.is_positional && !given.contains(spec.name))
      lacking.push_back(&spec);
  const bool names_lease =
      !bare.empty() && std::count(bare[0].begin(), bare[0].end(), ':') >= 2 && bare.size() >= lacking.size();
  if (!lacking.empty() && lacking.front()->name == "lease" && !lease.empty() && !names_lease) {
    given["lease"] = pack(lease);
    lacking.erase(lacking.begin());
  }
  if (bare.size() > lacking.size())
    refuse("{} belongs to no field; write name=value, and put quotes round text with spaces",
           in_quotes(bare[lacking.size()]));
  for (std::size_t index = 0; index < bare.size(); ++index)
    given[lacking[index]->name] = read_value(*lacking[index], bare[index]);

  collector fields;
  for (const auto& [name, content] : given)
    fields.add().put_all(name, raw{content});
  return fields.as_map();
}

} // namespace troupe
