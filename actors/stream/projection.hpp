#pragma once

#include "schemas/sink.hpp"

namespace troupe {

/// Packs a stream's item without the `hidden` attrs, and then with only `fields`, if there are any.
/// A source is a key of the item, a key of a reward's event, or an attr.
void put_item(packer& out, value item, const projection& fields, std::span<const std::string> hidden = {});

} // namespace troupe
