// `troupe manual`. It is a header so that CLI11, which is slow to compile, is read by one file only.
#pragma once

#include "runtime/cli/manual.hpp"
#include "runtime/cli/subcommands.hpp"
#include "schemas/commands.hpp"
#include "schemas/text.hpp"

#include <CLI/CLI.hpp>

namespace troupe {

inline std::vector<std::string> choices_of(const CLI::Option& option) {
  std::vector<std::string_view> choices;
  // CLI11 tells what `IsMember` allows only as text, such as TEXT:{csv,jsonl}.
  const std::string type = option.get_type_name();
  if (const std::size_t start = type.find(":{"); start != std::string::npos && !type.ends_with(",}"))
    choices = split_text(std::string_view{type}.substr(start + 2, type.find('}') - start - 2), ",");
  if (option.get_name() == "METHOD")
    choices = command_names();
  return {choices.begin(), choices.end()};
}

inline usage::argument describe(const CLI::Option& option) {
  usage::argument made{
      .help = option.get_description(), .choices = choices_of(option), .is_required = option.get_required()};
  for (const std::string& name : option.get_snames())
    made.flags.push_back("-" + name);
  for (const std::string& name : option.get_lnames())
    made.flags.push_back("--" + name);
  if (option.get_positional())
    made.value = option.get_name(true);
  else if (option.get_items_expected_max() > 0)
    made.value = option.get_lnames().empty() ? "TEXT" : upper_case(option.get_lnames().front());
  if (!made.value.empty() && !option.get_default_str().empty())
    made.help += ". Default: " + option.get_default_str();
  const std::string said = lower_case(made.value + ' ' + made.help);
  made.is_file = !made.value.empty() && made.choices.empty() &&
                 (said.find("file") != std::string::npos || said.find("folder") != std::string::npos);
  return made;
}

/// A subcommand's own subcommands take its options too.
inline usage describe(const CLI::App& app, const std::string& name, std::vector<usage::argument> inherited = {}) {
  usage made{name, app.get_description(), std::move(inherited), {}};
  for (const CLI::Option* option : app.get_options())
    if (option != app.get_help_ptr())
      made.arguments.push_back(describe(*option));
  for (const CLI::App* each : app.get_subcommands({}))
    made.subcommands.push_back(describe(*each, name + ' ' + each->get_name(),
                                        each->get_fallthrough() ? made.arguments : std::vector<usage::argument>{}));
  return made;
}

inline exit_status run_manual(const CLI::App& app, std::string_view format) {
  const auto show = format == "man" ? man_page : format == "bash" ? bash_completion : zsh_completion;
  fmt::print("{}", show(describe(app, app.get_name())));
  return exit_status::done;
}

} // namespace troupe
