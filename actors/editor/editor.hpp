#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// The entry that a request's `section` and `name` are about. Throws a refusal.
entry_name edited_name(const field& request);

/// A request's `text`, with its hidden secrets put back. Throws a refusal.
document edited_content(const catalog_entries& all, const field& request);

/// `definition.list`, `definition.put` and `definition.history`.
command_handlers editor_commands();

} // namespace troupe
