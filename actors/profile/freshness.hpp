#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Both record how fresh something is, for `report_freshness`.
void note_batch_loaded(front& node, const feature& subject, day latest, reply done);
void note_exported(front& node, const export_definition& subject, moment through, reply done);

/// What `cluster.status` says of batch views and exports.
void report_freshness(front& node, reply done);

} // namespace troupe
