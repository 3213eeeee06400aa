#pragma once

#include "schemas/clock.hpp"
#include "schemas/error.hpp"
#include "schemas/text.hpp"

#include <absl/functional/function_ref.h>

#include <atomic>
#include <filesystem>
#include <memory>
#include <mutex>

struct MDB_env;
struct MDB_txn;

namespace troupe {

/// Syncs a file or a folder. Throws a refusal.
void sync_path(const std::filesystem::path& path);

/// One LMDB environment. Every value is sealed with a format version and a checksum.
class database {
public:
  class changes {
  public:
    void put(std::string_view key, std::string_view content);
    /// Quicker, for a key that is after all others.
    void append(std::string_view key, std::string_view content);
    void erase(std::string_view key);

  private:
    friend class database;
    changes(MDB_txn* transaction, unsigned table) : transaction_{transaction}, table_{table} {}
    void insert(std::string_view key, std::string_view content, unsigned flags);

    MDB_txn* transaction_;
    unsigned table_;
  };

  /// Receives a key and its value, still sealed. Returns whether to go on.
  using visitor = absl::FunctionRef<bool(std::string_view key, std::string_view sealed)>;

  /// The database as it was when the view was made. It should not be kept for long.
  class view {
  public:
    explicit view(const database& source);

    std::optional<std::string> get(std::string_view key) const;
    /// Visits, in order, the keys with `prefix` that are not before `from`.
    void scan(std::string_view prefix, std::string_view from, visitor visit) const;

  private:
    std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> reading_;
    unsigned table_;
  };

  /// `read_only` leaves no trace, and requires that nothing else writes to the file.
  enum class access : std::uint8_t { read_write, read_only };

  /// No key is before this.
  static constexpr std::string_view first_key{"\0", 1};

  /// Throws a refusal.
  explicit database(std::filesystem::path file, access wanted = access::read_write);

  /// Both are safe from any thread, and throw `damage`.
  std::optional<std::string> get(std::string_view key) const { return view{*this}.get(key); }
  void scan(std::string_view prefix, std::string_view from, visitor visit) const {
    view{*this}.scan(prefix, from, visit);
  }

  /// Commits and syncs. The error is `unavailable` if nothing was written, as when the disk is
  /// full. After any other failure the disk cannot be trusted, and no more is written.
  std::optional<error> write(absl::FunctionRef<void(changes&)> make);

  /// Writes zeros past the end, if that is near. A sync is twice as quick when the file need not grow.
  void make_room_ahead();

  /// Replaces a large file that holds next to nothing with a small one. Nothing else may read or write meanwhile.
  void shrink_if_sparse();

  /// Why the last write failed, if it did.
  std::optional<std::string> trouble() const;
  /// Whether a write has been under way for longer than that.
  bool is_stuck(duration longest) const;
  std::uintmax_t file_bytes() const;
  /// How many records LMDB has counted in.
  std::size_t record_count() const;

private:
  /// Throws a refusal, or `damage`.
  void open_file(access wanted);
  std::optional<error> note_failure(int status, bool was_committing);

  std::filesystem::path file_;
  std::unique_ptr<MDB_env, void (*)(MDB_env*)> environment_;
  unsigned table_ = 0;
  mutable std::mutex mutex_;
  std::optional<std::string> trouble_;
  std::atomic<instant> writing_since_ = never;
  bool broken_ = false;
};

} // namespace troupe
