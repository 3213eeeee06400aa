#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Has the kind keep the audit trail, and answer `audit.search`.
kind with_audit(kind streams);

} // namespace troupe
