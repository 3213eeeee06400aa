#pragma once

#include "runtime/store/database.hpp"
#include "schemas/cipher.hpp"

#include <map>

namespace troupe {

/// A node's catalog on disk. Its values hold passwords and tokens, so each is encrypted.
class catalog_file {
public:
  using values = std::map<std::string, std::string>;
  /// Nothing deletes its key.
  using changes = std::map<std::string, std::optional<std::string>>;

  /// Writes the file anew unless it is encrypted with the current secret. Throws a refusal, or `damage`.
  catalog_file(const std::filesystem::path& file, const secrets& known);

  /// Nothing for a catalog from before format 5, which is not encrypted. Both throw `damage`.
  static std::optional<std::string> lock_in(const database& store);
  static values read(const database& store, const std::optional<cipher>& key);

  values read() const { return read(*store_, key_); }
  /// As `database::write`.
  std::optional<error> write(const changes& made);
  const cipher& key() const { return *key_; }

private:
  void rewrite(const std::filesystem::path& file, std::string_view secret);

  std::optional<database> store_;
  std::optional<cipher> key_;
};

} // namespace troupe
