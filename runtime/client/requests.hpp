#pragma once

#include "schemas/error.hpp"
#include "schemas/placement.hpp"
#include "schemas/value.hpp"

namespace troupe {

/// Nothing unless `key` is an id.
std::optional<shard_id> shard_of_id(value key);

/// The shard of the actor that answers a request, if one actor does.
std::optional<shard_id> shard_for(std::string_view method, value fields);

bool changes_nothing(std::string_view method);

/// Whether a request that ended so can be sent again without doing anything twice.
bool may_send_again(std::string_view method, value fields, error_code failure);

} // namespace troupe
