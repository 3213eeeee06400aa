#include "runtime/cli/wiring.hpp"
#include "tests/check.hpp"

namespace troupe::testing {
namespace {

std::string refusal_of_kind(kind_id id, std::string_view name, std::string_view command) {
  std::vector<kind> kinds = all_kinds();
  kinds.push_back({.id = id, .name = name, .own_commands = {{{command, permission::read}}}});
  return refusal_from([&] { register_kinds(kinds); });
}

TEST_CASE("a kind is refused if its id, its name or a command of its own is taken") {
  CHECK(refusal_of_kind(kind_id{1}, "other", "other.get") == "the kinds profile and other both have the id 1");
  CHECK_CONTAINS(refusal_of_kind(kind_id{200}, "pool", "other.get"), "both have the name pool");
  CHECK_CONTAINS(refusal_of_kind(kind_id{200}, "other", "table.get"),
                 "table and other both have the command table.get");
  CHECK(refusal_of_kind(kind_id{200}, "other", "ping") == "two commands are named ping");
}

TEST_CASE("a kind cannot add commands once the table of them is in use") {
  const std::vector<std::string_view> before = command_names();
  CHECK_CONTAINS(refusal_of_kind(kind_id{200}, "other", "other.get"), "after the table");
  CHECK(command_names() == before);
}

} // namespace
} // namespace troupe::testing
