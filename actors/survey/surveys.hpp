#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// The commands that ask about many users.
void query_profiles(front& node, const command_request& request, reply& done);
void find_segment(front& node, const command_request& request, reply& done);
void search_events(front& node, const command_request& request, reply& done);
void count_funnel(front& node, const command_request& request, reply& done);
void find_paths(front& node, const command_request& request, reply& done);

/// For `kind::survey`.
std::unique_ptr<surveyor> make_profile_surveyor(value question, const definitions& defs);

/// The other members of a request.
collector fields_but(const field& request, std::initializer_list<std::string_view> left_out);

/// Refuses a request with a field, beside its users, that is too large to send to each of them.
void check_query_size(const field& request);

} // namespace troupe
