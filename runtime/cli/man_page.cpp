#include "runtime/cli/manual.hpp"
#include "schemas/commands.hpp"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

namespace troupe {
namespace {

constexpr std::string_view ending = R"(.SH ENVIRONMENT
.TP
.BR TROUPE_CONNECT ", " TROUPE_TOKEN ", " TROUPE_CA
Defaults for \fB\-\-connect\fR, \fB\-\-token\fR and \fB\-\-ca\fR.
.SH EXIT STATUS
0 when done, 1 on failure, and 2 for bad usage or a bad file.
.SH FILES
The package's service, \fBtroupe.service\fR, uses these:
.TP
.I /etc/troupe/cluster.yaml
The cluster file.
.TP
.I /etc/troupe/environment
The node's name, and the secrets that the cluster file reads.
.TP
.I /var/lib/troupe
The node's data.
.SH SEE ALSO
The guides in \fI/usr/share/doc/troupe\fR.
)";

/// It is safe at the start of a line too.
std::string escaped(std::string_view text) {
  return "\\&" +
         absl::StrReplaceAll({text.data(), text.size()}, {{"\\", "\\e"}, {"-", "\\-"}, {"`", ""}, {"'", "\\(aq"}});
}

std::string shown(const usage::argument& argument) {
  const bool lists_choices = !argument.choices.empty() && argument.choices.size() < 5;
  const std::string value = lists_choices ? fmt::format("{}", fmt::join(argument.choices, "|")) : argument.value;
  return fmt::format(R"(\fB{}\fR{}\fI{}\fR)", escaped(fmt::format("{}", fmt::join(argument.flags, ", "))),
                     argument.flags.empty() || value.empty() ? "" : " ", escaped(value));
}

std::string section_of(const usage& command) {
  std::string page;
  for (const usage& each : command.subcommands)
    page += section_of(each);
  if (!page.empty())
    return page;
  std::string details;
  page = fmt::format(".TP\n\\fB{}\\fR", escaped(command.name));
  for (const usage::argument& each : command.arguments) {
    if (each.is_required || each.flags.empty())
      page += each.is_required ? ' ' + shown(each) : fmt::format(" [{}]", shown(each));
    if (!each.help.empty())
      details += fmt::format(".TP\n{}\n{}.\n", shown(each), escaped(each.help));
  }
  return fmt::format("{}\n{}.\n.RS\n{}.RE\n", page, escaped(command.help), details);
}

std::string entry_of(const command_spec& command) {
  std::string fields;
  for (const field_spec& each : command.fields)
    fields += each.required ? fmt::format(" {}", each.name) : fmt::format(" [{}]", each.name);
  return fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", command.name, escaped(fields), escaped(command.help));
}

} // namespace

std::string man_page(const usage& program) {
  std::string commands;
  for (const command_spec& each : all_commands())
    commands += entry_of(each);
  return fmt::format(".TH TROUPE 1 \"\" \"troupe {}\"\n.nh\n.ad l\n.SH NAME\n{}\n"
                     ".SH SYNOPSIS\n\\fBtroupe\\fR \\fISUBCOMMAND\\fR [\\fIOPTION\\fR]...\n"
                     ".SH SUBCOMMANDS\nEach also takes \\fB\\-\\-help\\fR.\n{}"
                     ".SH COMMANDS\nA node takes these from \\fBtroupe call\\fR, the shell and any client. In the "
                     "shell, \\fBhelp\\fR explains their fields.\n{}{}",
                     TROUPE_VERSION, absl::StrReplaceAll(program.help, {{"troupe:", "troupe \\-"}}),
                     section_of(program), commands, ending);
}

} // namespace troupe
