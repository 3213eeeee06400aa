#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// What a token from `token.issue` allows.
struct user_pass {
  std::shared_ptr<const service_definition> service;
  moment expires;
};

/// Nothing is stored: the token is signed with its service's, so any node can judge it, and it ends with that.
void issue_user_token(front& node, const command_request& request, reply& done);

/// Nothing unless a service has issued it, and still could. It may have expired.
std::optional<user_pass> read_user_token(std::string_view token, const definitions& defs);

} // namespace troupe
