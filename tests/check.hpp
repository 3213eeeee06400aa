#pragma once

#include "schemas/json.hpp"
#include "schemas/yaml.hpp"
#include "tests/support/dice.hpp"
#include "tests/support/test_node.hpp"

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <atomic>
#include <csignal>

namespace troupe::testing {

/// The message of the refusal that `action` throws.
template <class Action>
std::string refusal_from(Action action) {
  try {
    action();
  } catch (const std::exception& problem) {
    return problem.what();
  }
  return "nothing was refused";
}

} // namespace troupe::testing

/// Shows both texts if it fails.
#define CHECK_CONTAINS(text, part)                                                                                     \
  do {                                                                                                                 \
    const std::string whole_text{text};                                                                                \
    CHECK_MESSAGE(troupe::testing::contains(whole_text, part), whole_text, " lacks ", std::string{part});              \
  } while (false)
