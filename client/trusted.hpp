#pragma once

#include "client/troupe/client.hpp"
#include "schemas/error.hpp"

namespace troupe::client {

/// Turns what the library made itself into the public types, with no check.
struct trusted {
  static data data_of(std::string packed);
  static failure failure_of(const error& reason);
};

/// Runs `work`, and turns its refusal into a failure.
template <class Work>
auto publicly(Work work) {
  try {
    return work();
  } catch (const refusal& problem) {
    throw trusted::failure_of(problem.reason());
  }
}

} // namespace troupe::client
