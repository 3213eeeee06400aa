#include "runtime/store/catalog_file.hpp"

#include "schemas/seal.hpp"

namespace troupe {
namespace {

constexpr std::string_view lock_key = "k";

} // namespace

catalog_file::catalog_file(const std::filesystem::path& file, const secrets& known) : store_{std::in_place, file} {
  if (const auto lock = lock_in(*store_))
    key_ = cipher::require(*lock, known, printable(file.string()));
  if (!key_ || key_->is_outdated())
    rewrite(file, known.current);
}

std::optional<std::string> catalog_file::lock_in(const database& store) { return store.get(lock_key); }

catalog_file::values catalog_file::read(const database& store, const std::optional<cipher>& key) {
  values found;
  store.scan({}, database::first_key, [&](std::string_view name, std::string_view sealed) {
    if (const std::string_view content = unseal(name, sealed); name != lock_key)
      found.emplace(name, key ? key->decrypt(name, content) : std::string{content});
    return true;
  });
  return found;
}

std::optional<error> catalog_file::write(const changes& made) {
  return store_->write([&](database::changes& out) {
    for (const auto& [name, content] : made)
      content ? out.put(name, key_->encrypt(name, *content)) : out.erase(name);
  });
}

void catalog_file::rewrite(const std::filesystem::path& file, std::string_view secret) {
  const values held = read();
  const cipher& key = key_.emplace(secret);
  // A new file, since the pages that LMDB has freed keep their old bytes.
  const std::filesystem::path draft = file.string() + ".new";
  std::filesystem::remove(draft);
  const auto failure = database{draft}.write([&](database::changes& out) {
    out.put(lock_key, key.lock());
    for (const auto& [name, content] : held)
      out.put(name, key.encrypt(name, content));
  });
  std::filesystem::remove(draft.string() + "-lock");
  if (failure)
    throw refusal{*failure};
  store_.reset();
  std::filesystem::rename(draft, file);
  sync_path(file.parent_path());
  store_.emplace(file);
}

} // namespace troupe
