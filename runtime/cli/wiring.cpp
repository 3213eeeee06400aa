#include "runtime/cli/wiring.hpp"

#include "actors/audit/audit.hpp"
#include "actors/counter/counter.hpp"
#include "actors/editor/editor.hpp"
#include "actors/gateway/commands.hpp"
#include "actors/note/note.hpp"
#include "actors/pool/kind.hpp"
#include "actors/pool/receipt.hpp"
#include "actors/profile/kind.hpp"
#include "actors/stream/kind.hpp"
#include "actors/survey/surveys.hpp"
#include "actors/table/kind.hpp"
#include "actors/terminal/kind.hpp"

namespace troupe {

std::vector<kind> all_kinds() {
  const auto gateway = std::make_shared<gateway_state>();
  std::vector<kind> kinds;
  kinds.push_back(with_surveys(profile_kind()));
  kinds.push_back(terminal_kind());
  kinds.push_back(pool_kind());
  kinds.push_back(receipt_kind());
  kinds.push_back(allowance_kind());
  kinds.push_back(with_audit(stream_kind()));
  kinds.push_back(table_kind());
  kinds.push_back(note_kind());
  kinds.push_back(with_editor(gateway_kind(gateway), gateway));
  kinds.push_back(counter_kind());
  return kinds;
}

void register_kinds(const std::vector<kind>& kinds) {
  std::map<std::string, std::string_view> holders;
  std::vector<command_spec> described;
  for (const kind& each : kinds) {
    const auto claim = [&](std::string_view what, const auto& which) {
      if (const auto [held, is_new] = holders.emplace(fmt::format("{} {}", what, which), each.name); !is_new)
        refuse("the kinds {} and {} both have the {}", held->second, each.name, held->first);
    };
    claim("id", static_cast<int>(each.id));
    claim("name", each.name);
    for (const auto& handled : each.commands)
      claim("command", handled.first);
    for (const own_command& own : each.own_commands)
      claim("command", described.emplace_back(own.description).name);
  }
  add_commands(described);
}

} // namespace troupe
