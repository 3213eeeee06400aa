#include "runtime/cli/wiring.hpp"

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

int main(int count, char** arguments) { // NOLINT(bugprone-exception-escape): it then ends with the reason.
  troupe::register_kinds(troupe::all_kinds());
  return doctest::Context{count, arguments}.run();
}
