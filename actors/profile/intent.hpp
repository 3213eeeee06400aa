#pragma once

#include "actors/profile/history.hpp"

namespace troupe {

/// What one user's actor answers to `profile.intent`. Throws a refusal.
///
/// A value's score is (its recent weight + prior × its long-term share) / (all recent weight + prior). An
/// event's recent weight halves with each half-life, so the guess of a user who has been away is their habit.
std::string guess_intent(context& host, history& past, const field& request, const service_definition& reader);

} // namespace troupe
