#pragma once

#include "actors/gateway/gateway_state.hpp"

namespace troupe {

/// The entry that a request's `section` and `name` are about. Throws a refusal.
entry_name edited_name(const field& request);

/// A request's `text`, with its hidden secrets put back. Throws a refusal.
document edited_content(const catalog_entries& all, const field& request);

/// Has the kind answer the `definition.*` commands.
kind with_editor(kind gateway, const std::shared_ptr<gateway_state>& shared);

} // namespace troupe
