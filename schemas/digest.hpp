#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe {

/// Throws a refusal if OpenSSL fails.
std::string hmac_sha256(std::string_view text, std::string_view key);
/// Its first 16 bytes.
std::string keyed_hash(std::string_view text, std::string_view key);

std::string in_hex(std::string_view bytes);

/// 32 hex digits that follow from the bytes. They are stored, so this can never change.
std::string id_from(std::string_view bytes);

/// Stands for an id that has been erased: it can be tested against one, but does not give it away.
/// Its first bytes are the id's `trace_prefix`, by which it is looked up.
std::string trace_of(std::string_view id, std::uint64_t salt);
std::string trace_prefix(std::string_view id);
bool is_trace_of(std::string_view trace, std::string_view id);

} // namespace troupe
