#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// Gives the kind of profiles the commands that ask about many users.
kind with_surveys(kind profiles);

void query_profiles(front& node, const command_request& request, reply& done);

/// The other members of a request.
collector fields_but(const field& request, std::initializer_list<std::string_view> left_out);

} // namespace troupe
