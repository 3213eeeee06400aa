#pragma once

#include "runtime/net/network.hpp"
#include "schemas/link_target.hpp"

namespace troupe {

/// Opens a connection that tells the given handler.
using dialler = std::function<std::shared_ptr<stream>(std::shared_ptr<stream_handler>)>;

/// Runs TLS 1.2 or later over what `dial` opens. `handler` hears that it is open only once the
/// other end has been verified, and must take all the data that it is given.
std::shared_ptr<stream> dial_with_tls(const tls_settings& settings, const dialler& dial,
                                      std::shared_ptr<stream_handler> handler);

} // namespace troupe
