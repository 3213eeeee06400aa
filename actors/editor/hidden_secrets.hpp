#pragma once

#include "schemas/field.hpp"

namespace troupe {

/// A pipeline with `<hidden>` in place of its headers, keys, Kafka credentials, and all of a URL but its host.
std::string with_secrets_hidden(value pipeline);

/// Puts the secrets of `before` back. A secret comes back only beside all else that decides where it is sent, so
/// that an edit cannot have it sent elsewhere. Throws a refusal.
document with_secrets_restored(const document& edited, value before);

} // namespace troupe
