#include "schemas/commands.hpp"
#include "tests/check.hpp"

namespace troupe::testing {
namespace {

std::string reference_page() {
  std::string page = "# Commands\n\n"
                     "[The protocol](protocol.md) says how to send these, and what the types and errors mean.\n\n"
                     "<!-- Made from the commands' descriptions by: UPDATE_DOCS=1 ./dev test -tc='*reference*' -->\n";
  for (const command_spec& command : all_commands()) {
    page += fmt::format("\n## {}\n\n{}\n\n", command.name, command.help);
    if (!command.fields.empty())
      page += "| Field | Type | Meaning |\n|---|---|---|\n";
    for (const field_spec& spec : command.fields)
      page += fmt::format("| `{}` | {}{} | {} |\n", spec.name, name_of(spec.type), spec.required ? ", required" : "",
                          spec.help);
    page += fmt::format("{}Result: `{}`\n", command.fields.empty() ? "" : "\n", command.result);
  }
  return page;
}

TEST_CASE("the command reference is the command table") {
  const std::filesystem::path file = TROUPE_SOURCE "/docs/commands.md";
  if (std::getenv("UPDATE_DOCS") != nullptr)
    write_file(file, reference_page());
  const bool is_current = read_file(file) == reference_page();
  CHECK_MESSAGE(is_current, "run UPDATE_DOCS=1 ./dev test -tc='*reference*'");
}

} // namespace
} // namespace troupe::testing
