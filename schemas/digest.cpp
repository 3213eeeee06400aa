#include "schemas/digest.hpp"

#include "schemas/error.hpp"
#include "schemas/hash.hpp"
#include "schemas/text.hpp"

#include <absl/strings/escaping.h>
#include <fmt/format.h>
#include <openssl/hmac.h>

#include <array>

namespace troupe {
namespace {

constexpr std::size_t prefix_bytes = 2;
constexpr std::size_t salt_bytes = 8;

} // namespace

std::string hmac_sha256(std::string_view text, std::string_view key) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), reinterpret_cast<const unsigned char*>(text.data()),
       text.size(), digest.data(), &size);
  if (size == 0)
    refuse(error_code::unavailable, "OpenSSL cannot compute HMAC-SHA256");
  return {digest.begin(), digest.begin() + size};
}

std::string keyed_hash(std::string_view text, std::string_view key) { return hmac_sha256(text, key).substr(0, 16); }

std::string in_hex(std::string_view bytes) { return absl::BytesToHexString({bytes.data(), bytes.size()}); }

std::string id_from(std::string_view bytes) { return fmt::format("{:016x}{:016x}", hash_of(bytes), hash_of(bytes, 1)); }

std::string trace_prefix(std::string_view id) { return sortable(hash_of(id) >> 48U, prefix_bytes); }

std::string trace_of(std::string_view id, std::uint64_t salt) {
  const std::string key = sortable(salt, salt_bytes);
  return trace_prefix(id) + key + keyed_hash(id, key);
}

bool is_trace_of(std::string_view trace, std::string_view id) {
  return trace.starts_with(trace_prefix(id)) && trace.ends_with(keyed_hash(id, trace.substr(prefix_bytes, salt_bytes)));
}

} // namespace troupe
