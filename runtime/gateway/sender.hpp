#pragma once

#include "runtime/gateway/kafka.hpp"

namespace troupe {

/// Delivers a stream's items to one sink until it is stopped, and acknowledges each batch once the sink
/// has it. Throws a refusal, after which it can be started again.
void send_stream(rpc_client& node, const std::string& stream, const sink_definition& sink, const complaint& complain,
                 const std::stop_token& stop);

} // namespace troupe
