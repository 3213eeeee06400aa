#include "tests/check.hpp"

namespace troupe::testing {
namespace {

/// What bash offers for the last word of the line, or `files`.
std::string completed(const std::string& line) {
  process bash{{"bash", "-c",
                run_troupe({"manual", "bash"}).output + "compopt() { echo -n files; }; COMP_WORDS=(" + line +
                    R"(); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _troupe; echo -n "${COMPREPLY[*]}")"}};
  CHECK_MESSAGE(bash.wait() == 0, bash.errors());
  return bash.output();
}

TEST_CASE("bash completes subcommands, options, their values and commands") {
  CHECK(completed("troupe sh") == "shell");
  CHECK(completed("troupe pipeline ''") == "test");
  CHECK(completed("troupe pipeline test --con") == "--connect --config");
  CHECK(completed("troupe export --format ''") == "csv jsonl");
  CHECK(completed("troupe call --connect a : 1 profile.g") == "profile.get");
  CHECK(completed("troupe call ping profile.g").empty());
  CHECK(completed("troupe import --rewards one.csv ''") == "files");
  CHECK(completed("troupe node --config ''") == "files");
}

TEST_CASE("the man page has each subcommand's options, and the commands") {
  const std::string page = run_troupe({"manual", "man"}).output;
  for (const std::string_view part : {"troupe pipeline test", R"(\-\-dry\-run)", "line|eterm", "terminal.acquire"})
    CHECK_CONTAINS(page, part);
}

} // namespace
} // namespace troupe::testing
