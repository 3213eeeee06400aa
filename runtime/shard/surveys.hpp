#pragma once

#include "runtime/shard/shard_host.hpp"

namespace troupe {

/// Carries out this node's part of a survey, as `router::survey` asks for it. The answer is a list of what
/// the surveyors finished with, or `not_now` if a shard is not served here.
void run_survey(shard_host& shards, value asked, reply done);

} // namespace troupe
