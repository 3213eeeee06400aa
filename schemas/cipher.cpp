#include "schemas/cipher.hpp"

#include "schemas/error.hpp"
#include "schemas/seal.hpp"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <memory>

namespace troupe {
namespace {

constexpr std::size_t key_salt_bytes = 16;
constexpr std::size_t nonce_bytes = 12;
constexpr std::size_t tag_bytes = 16;
/// They slow down whoever guesses at a secret. Stored keys rest on the number, so it can never change.
constexpr int stretching_rounds = 100'000;

using operation = std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)>;

const unsigned char* input(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }
unsigned char* output(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }
int length(std::string_view bytes) { return static_cast<int>(bytes.size()); }

void check(int status) {
  if (status != 1)
    refuse(error_code::unavailable, "OpenSSL cannot do AES-256-GCM, or derive a key for it");
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  check(RAND_bytes(output(bytes.data()), length(bytes)));
  return bytes;
}

/// Writes as many bytes to `to` as there are in `from`. What is left to do is the tag.
operation transform(const unsigned char* key, std::string_view nonce, bool encrypts, std::string_view label,
                    std::string_view from, char* to) {
  operation begun{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
  int written = 0;
  check(begun ? EVP_CipherInit_ex(begun.get(), EVP_aes_256_gcm(), nullptr, key, input(nonce), encrypts ? 1 : 0) : 0);
  check(label.empty() ? 1 : EVP_CipherUpdate(begun.get(), nullptr, &written, input(label), length(label)));
  check(from.empty() ? 1 : EVP_CipherUpdate(begun.get(), output(to), &written, input(from), length(from)));
  return begun;
}

int finish(const operation& begun) {
  std::array<unsigned char, EVP_MAX_BLOCK_LENGTH> nothing{};
  int written = 0;
  return EVP_CipherFinal_ex(begun.get(), nothing.data(), &written);
}

} // namespace

cipher::cipher(std::string_view secret, std::string salt) : lock_{std::move(salt)} {
  check(PKCS5_PBKDF2_HMAC(secret.data(), length(secret), input(lock_), length(lock_),
                          secret.empty() ? 1 : stretching_rounds, EVP_sha256(), static_cast<int>(key_.size()),
                          key_.data()));
}

cipher::cipher(std::string_view secret) : cipher{secret, random_bytes(key_salt_bytes)} { lock_ += encrypt({}, {}); }

std::optional<cipher> cipher::unlock(std::string_view lock, const secrets& known) {
  const std::string salt{lock.substr(0, key_salt_bytes)};
  for (const std::string& secret : {known.current, known.old.value_or(""), std::string{}})
    if (cipher tried{secret, salt}; tried.try_decrypt({}, lock.substr(salt.size()))) {
      tried.lock_ = lock;
      tried.is_outdated_ = secret != known.current;
      return tried;
    }
  return std::nullopt;
}

cipher cipher::require(std::string_view lock, const secrets& known, std::string_view subject) {
  if (std::optional<cipher> found = unlock(lock, known))
    return std::move(*found);
  refuse(error_code::denied,
         "{} is encrypted with another secret than the file's; give that one as cluster.secret, or as "
         "cluster.old_secret to change from it",
         subject);
}

std::string cipher::encrypt(std::string_view label, std::string_view plain) const {
  std::string encrypted = random_bytes(nonce_bytes);
  encrypted.resize(nonce_bytes + plain.size() + tag_bytes);
  const operation begun = transform(key_.data(), encrypted, true, label, plain, &encrypted[nonce_bytes]);
  check(finish(begun));
  check(EVP_CIPHER_CTX_ctrl(begun.get(), EVP_CTRL_GCM_GET_TAG, tag_bytes, &encrypted[nonce_bytes + plain.size()]));
  return encrypted;
}

std::optional<std::string> cipher::try_decrypt(std::string_view label, std::string_view encrypted) const {
  if (encrypted.size() < nonce_bytes + tag_bytes)
    return std::nullopt;
  std::string plain(encrypted.size() - nonce_bytes - tag_bytes, '\0');
  std::string tag{encrypted.substr(nonce_bytes + plain.size())};
  const operation begun =
      transform(key_.data(), encrypted, false, label, encrypted.substr(nonce_bytes, plain.size()), plain.data());
  check(EVP_CIPHER_CTX_ctrl(begun.get(), EVP_CTRL_GCM_SET_TAG, tag_bytes, tag.data()));
  return finish(begun) == 1 ? std::optional{std::move(plain)} : std::nullopt;
}

std::string cipher::decrypt(std::string_view label, std::string_view encrypted) const {
  if (std::optional<std::string> plain = try_decrypt(label, encrypted))
    return std::move(*plain);
  throw damage{"a stored record is damaged: it cannot be decrypted"};
}

} // namespace troupe
