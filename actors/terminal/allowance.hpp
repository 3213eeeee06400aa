#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// The actor that keeps a calling service within its own limits, over the whole cluster.
kind allowance_kind();

/// Begins something that may send commands, and answers the reply that it is given.
using starter = absl::AnyInvocable<void(reply)>;

/// Starts once the service's limits have room for `commands`, which it waits for up to `patience`.
/// Those that the answer shows were not sent are given back.
void within_allowance(front& node, const service_definition& caller, std::int64_t commands, duration patience,
                      starter start, reply done, std::string_view lease = {});

/// The message that has an allowance answer with a list of `{commands, per, left}`.
std::string allowance_question();

/// Whether a command may have reached the host.
bool may_have_sent(const answer& outcome);

} // namespace troupe
