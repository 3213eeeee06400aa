#include "schemas/yaml.hpp"

#include "schemas/json.hpp"
#include "schemas/limits.hpp"
#include "schemas/text.hpp"

#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>

namespace troupe {
namespace {

/// Stands for `${NAME}` while YAML is parsed, as the braces would end a flow mapping.
constexpr std::string_view variable_mark = "\ue000";

const RE2& variable_pattern() {
  static const RE2 variable{R"(\$\{([A-Za-z_][A-Za-z0-9_]*)\})"};
  return variable;
}

std::string hide_variables(std::string_view text) {
  std::string hidden{text};
  RE2::GlobalReplace(&hidden, variable_pattern(), fmt::format("{0}\\1{0}", variable_mark));
  return hidden;
}

class converter {
public:
  /// With no environment, scalars take their types at once and `${NAME}` is plain text.
  explicit converter(const environment* variables) : variables_{variables} {}

  document convert(const std::string& text) {
    try {
      const std::vector<YAML::Node> all = YAML::LoadAll(text);
      for (std::size_t at = 1; at < all.size(); ++at)
        if (!all[at].IsNull())
          refuse("line {}: a second YAML document starts here; remove the ---", all[at].Mark().line + 1);
      put(all.empty() ? YAML::Node{} : all.front(), 1, 0);
    } catch (const YAML::Exception& problem) {
      refuse("line {}: not valid YAML: {}{}", problem.mark.line + 1, printable(problem.msg),
             text.find("\n\t") == std::string::npos ? "" : " (indent with spaces, not tabs)");
    }
    return {out_.take(), std::move(lines_)};
  }

private:
  using members = std::vector<std::pair<YAML::Node, YAML::Node>>;

  void put(const YAML::Node& node, int line, std::size_t depth) {
    if (depth > limits::nesting || out_.size() > limits::request_bytes)
      refuse("line {}: nested too deeply, or too large", line);
    lines_[out_.size()] = line;
    if (node.IsSequence()) {
      out_.list(node.size());
      for (const YAML::Node& item : node)
        put(item, item.Mark().line + 1, depth + 1);
    } else if (node.IsMap()) {
      const members all = merged(node, depth);
      out_.map(all.size());
      for (const auto& [key, content] : all) {
        const int key_line = key.Mark().line + 1;
        if (!key.IsScalar())
          refuse("line {}: a key must be text; put it in quotes", key_line);
        lines_[out_.size()] = key_line;
        out_.put(expand(key.Scalar(), key_line));
        put(content, key_line, depth + 1);
      }
    } else if (!node.IsScalar()) {
      out_.put(std::nullopt);
    } else if (node.Tag() == "!" || node.Tag() == "tag:yaml.org,2002:str") {
      out_.put(expand(node.Scalar(), line));
    } else if (node.Tag() != "?") {
      refuse("line {}: text that starts with ! needs quotes", line);
    } else if (variables_ != nullptr) {
      out_.extension(bare_scalar, expand(node.Scalar(), line));
    } else {
      put_bare(out_, node.Scalar());
    }
  }

  /// A map's own members, then those that `<<` brings in and it does not override.
  static members merged(const YAML::Node& map, std::size_t depth) {
    members own;
    members inherited;
    const auto inherit = [&](const YAML::Node& source) {
      if (!source.IsMap() || depth > limits::nesting)
        refuse("line {}: << takes a map or a list of maps", map.Mark().line + 1);
      for (auto& entry : merged(source, depth + 1))
        inherited.push_back(std::move(entry));
    };
    for (const auto& entry : map) {
      if (entry.first.Scalar() != "<<")
        own.emplace_back(entry.first, entry.second);
      else if (entry.second.IsSequence())
        std::for_each(entry.second.begin(), entry.second.end(), inherit);
      else
        inherit(entry.second);
    }
    for (const auto& entry : inherited)
      if (std::none_of(own.begin(), own.end(),
                       [&](const auto& kept) { return kept.first.Scalar() == entry.first.Scalar(); }))
        own.push_back(entry);
    return own;
  }

  std::string expand(std::string_view text, int line) const {
    std::string expanded;
    while (variables_ != nullptr) {
      const std::size_t start = text.find(variable_mark);
      const std::size_t end = start == std::string_view::npos ? start : text.find(variable_mark, start + 1);
      if (end == std::string_view::npos)
        break;
      const std::string name{text.substr(0, end).substr(start + variable_mark.size())};
      const std::string_view before = text.substr(0, start);
      expanded += before;
      if (before.ends_with('$'))
        expanded += fmt::format("{{{}}}", name);
      else if (const auto found = (*variables_)(name))
        expanded += *found;
      else
        refuse("line {}: the environment variable {} is not set", line, name);
      text.remove_prefix(end + variable_mark.size());
    }
    return expanded.append(text);
  }

  const environment* variables_;
  packer out_;
  std::map<std::size_t, int> lines_;
};

/// Refuses what YAML would take for part of a word, though it looks like punctuation or a space.
void check_characters(std::string_view text) {
  for (int line = 1; !text.empty(); ++line) {
    const std::string_view row = text.substr(0, text.find('\n'));
    if (!is_utf8(row) || row.find('\0') != std::string_view::npos)
      refuse("line {}: the file is not UTF-8; save it in that encoding", line);
    static const RE2 curly_quote{"^[^#\"']*?(^|[:,\\[{-] *)[“”‘’]"};
    if (RE2::PartialMatch(row, curly_quote))
      refuse("line {}: a value starts with a curly quote; use \" or '", line);
    static const RE2 odd_indent{R"(^[^#"']*?(^ *|[:,-] *)[\x{a0}\x{3000}])"};
    if (RE2::PartialMatch(row, odd_indent))
      refuse("line {}: there is a no-break or wide space here; use a plain one", line);
    text.remove_prefix(std::min(row.size() + 1, text.size()));
  }
}

std::string escape_variables(std::string_view text) {
  std::string escaped{text};
  RE2::GlobalReplace(&escaped, variable_pattern(), "$\\0");
  return escaped;
}

void emit(YAML::Emitter& out, value written, std::size_t depth) {
  constexpr std::size_t longest_flow = 70;
  const std::string_view bytes = written.packed();
  if (written.size() > 0 && depth > 0 && bytes.size() < longest_flow && bytes.find('\n') == std::string_view::npos)
    out << YAML::Flow;
  if (written.is_map()) {
    out << YAML::BeginMap;
    for (const auto [key, content] : written.members())
      emit(out << YAML::Key << escape_variables(key.text()) << YAML::Value, content, depth + 1);
    out << YAML::EndMap;
  } else if (written.is_list()) {
    out << YAML::BeginSeq;
    for (const value item : written.items())
      emit(out, item, depth + 1);
    out << YAML::EndSeq;
  } else if (written.is_string()) {
    // Only text of this form comes back the same from a block.
    static const RE2 lines{R"([^\s\pC][^\pC]*(\n+[^\pC]*\S)*\n)"};
    const bool is_block = RE2::FullMatch(written.text(), lines);
    out << (is_block ? YAML::Literal : YAML::DoubleQuoted) << escape_variables(written.text());
  } else if (written.is_nil()) {
    out << YAML::Null;
  } else {
    out << (written.kind() == type::extension ? escape_variables(written.text()) : to_json(written));
  }
}

} // namespace

std::string to_yaml(value written) {
  YAML::Emitter out;
  emit(out, written, 0);
  return std::string{out.c_str()} + '\n';
}

document read_yaml(std::string_view text, const environment& variables) {
  std::string lines{text};
  static const RE2 line_end{"\r+\n?", RE2::Latin1};
  RE2::GlobalReplace(&lines, line_end, "\n");
  check_characters(lines);
  return converter{&variables}.convert(hide_variables(lines));
}

std::string from_yaml(std::string_view text) { return converter{nullptr}.convert(std::string{text}).packed; }

} // namespace troupe
