#include "runtime/cli/manual.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace troupe {
namespace {

/// It finds the subcommand, and then how many words have come after it that are no options or their values.
constexpr std::string_view bash_start = R"(# bash completion for troupe
_troupe() {
  local current=${COMP_WORDS[COMP_CWORD]} command=troupe option='' place=0 word words='' files=''
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    if [[ -n $option ]]; then
      [[ $word == = ]] || option=''
    elif [[ $word == [:=] ]]; then
      option=$word
    else
      case "$command $word" in
)";

constexpr std::string_view bash_end = R"(  esac
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
  [[ -z $files ]] || compopt -o default
}
complete -F _troupe troupe
)";

std::string single_quoted(const std::string& text) { return "'" + absl::StrReplaceAll(text, {{"'", "'\\''"}}) + "'"; }

std::string last_word(const std::string& name) { return name.substr(name.rfind(' ') + 1); }

std::string bash_values(const usage::argument& argument) {
  return argument.is_file ? "files=1" : fmt::format("words='{}'", fmt::join(argument.choices, " "));
}

/// The cases that read the words so far, and those that offer the next.
struct bash_cases {
  void add(const usage& command) {
    std::vector<std::string> flags{"--help"};
    std::string by_place;
    std::size_t place = 0;
    for (const usage::argument& each : command.arguments) {
      flags.insert(flags.end(), each.flags.begin(), each.flags.end());
      add_flags(command, each);
      if (each.flags.empty())
        by_place += fmt::format("  '{}//{}'*) {} ;;\n", command.name, each.is_file ? "" : fmt::format("{}/", place++),
                                bash_values(each));
    }
    offering += fmt::format("  '{}//'*/-*) words='{}' ;;\n{}", command.name, fmt::join(flags, " "), by_place);
    std::vector<std::string> names;
    for (const usage& each : command.subcommands) {
      names.push_back(last_word(each.name));
      reading += fmt::format("      '{0}') command='{0}' ;;\n", each.name);
      add(each);
    }
    if (!names.empty())
      offering += fmt::format("  '{}//'*) words='{}' ;;\n", command.name, fmt::join(names, " "));
  }

  void add_flags(const usage& command, const usage::argument& argument) {
    if (argument.value.empty())
      return;
    for (const std::string& flag : argument.flags) {
      reading += fmt::format("      '{} {}') option=$word ;;\n", command.name, flag);
      if (argument.is_file || !argument.choices.empty())
        offering += fmt::format("  '{}/{}/'*) {} ;;\n", command.name, flag, bash_values(argument));
    }
  }

  std::string reading;
  std::string offering;
};

std::string zsh_spec(const usage::argument& argument, const std::string& flag) {
  const std::string help = absl::StrReplaceAll(argument.help, {{"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
  const std::string choices = argument.choices.empty() ? " " : fmt::format("({})", fmt::join(argument.choices, " "));
  const std::string value = fmt::format(":{}:{}", argument.value, argument.is_file ? "_files" : choices);
  if (flag.empty())
    return single_quoted(argument.is_file ? '*' + value : value);
  return single_quoted(fmt::format("*{}[{}]{}", flag, help, argument.value.empty() ? "" : value));
}

std::string zsh_name(const usage& command) { return '_' + absl::StrReplaceAll(command.name, {{" ", "_"}}); }

std::string zsh_functions(const usage& command) {
  std::vector<std::string> specs{"'--help[Show the options]'"};
  for (const usage::argument& each : command.arguments)
    for (const std::string& flag : each.flags.empty() ? std::vector<std::string>{""} : each.flags)
      specs.push_back(zsh_spec(each, flag));
  if (command.subcommands.empty())
    return fmt::format("{}() {{\n  _arguments {}\n}}\n", zsh_name(command), fmt::join(specs, " \\\n    "));
  std::string functions;
  std::vector<std::string> names;
  for (const usage& each : command.subcommands) {
    functions += zsh_functions(each);
    names.push_back(single_quoted(last_word(each.name) + ':' + each.help));
  }
  return fmt::format(R"({0}{1}() {{
  local context state state_descr line
  local -A opt_args
  local -a names=({2})
  _arguments {3} ':subcommand:->name' '*::argument:->rest' && return
  case $state in
  name) _describe subcommand names ;;
  rest) (($+functions[{1}_$words[1]])) && {1}_$words[1] ;;
  esac
}}
)",
                     functions, zsh_name(command), fmt::join(names, "\n    "), fmt::join(specs, " "));
}

} // namespace

std::string bash_completion(const usage& program) {
  bash_cases cases;
  cases.add(program);
  return fmt::format("{}{}      *' '-?*) ;;\n      *) place=$((place + 1)) ;;\n      esac\n    fi\n  done\n"
                     "  case $command/$option/$place/$current in\n{}{}",
                     bash_start, cases.reading, cases.offering, bash_end);
}

std::string zsh_completion(const usage& program) {
  return fmt::format("#compdef troupe\n{}_troupe \"$@\"\n", zsh_functions(program));
}

} // namespace troupe
