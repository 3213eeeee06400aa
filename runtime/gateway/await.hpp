#pragma once

#include "schemas/clock.hpp"
#include "schemas/error.hpp"

#include <future>
#include <stop_token>

namespace troupe {

/// Starts something with a callback, and waits for what that is given. Throws its error.
template <class Result, class Start>
Result await(const std::stop_token& stop, Start start) {
  const auto promised = std::make_shared<std::promise<result<Result>>>();
  auto coming = promised->get_future();
  start([promised](result<Result> outcome) { promised->set_value(std::move(outcome)); });
  while (coming.wait_for(50ms) != std::future_status::ready)
    if (stop.stop_requested())
      break;
  if (stop.stop_requested())
    refuse(error_code::unavailable, "it was stopped");
  return or_throw(coming.get());
}

} // namespace troupe
