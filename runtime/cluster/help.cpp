#include "runtime/cluster/help.hpp"

#include "schemas/commands.hpp"

namespace troupe {

std::string describe_commands(const field& request) {
  const command_spec* only = request["command"] ? &command_named(request["command"].id()) : nullptr;
  collector commands;
  for (const command_spec& command : all_commands()) {
    if (only != nullptr && only != &command)
      continue;
    collector fields;
    for (const field_spec& each : command.fields)
      fields.add().put_map("name", each.name, "type", name_of(each.type), "required", each.required, "help", each.help);
    commands.add().put_map("name", command.name, "permission", name_of(command.needs), "help", command.help, "fields",
                           raw{fields.as_list()}, "result", command.result);
  }
  return pack_map("commands", raw{commands.as_list()});
}

} // namespace troupe
