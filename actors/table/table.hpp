#pragma once

#include "actors/rows/sorted_rows.hpp"

namespace troupe {

constexpr kind_id table_kind_id{7};

/// A table's journal item is a list of one of these, a digest, and the rest. Stored by number.
enum class table_item : std::uint8_t {
  part,   ///< Then the digest in use, and `[index, count, columns, rows]`.
  change, ///< Then a map of rows by key, each a map or nil.
  adopt,  ///< The catalog names it now.
};

/// A message to a table is a list of one of these and a digest.
enum class table_verb : std::uint8_t {
  /// Then keys. Its answer is a list of the columns, and of the row or nil for each key. A row is a
  /// list of cells, or a map.
  look_up,
  is_complete,
};

/// The order in which a table keeps its rows, and in which they load most quickly.
inline std::int64_t rank_of_key(std::string_view key) { return static_cast<std::int64_t>(hash_of(key) >> 1U); }

/// Visits the cells of a row that are not nil.
void for_each_cell(value columns, value row, absl::FunctionRef<void(std::string_view column, value cell)> visit);

/// One lookup table's actor. It holds the version that the catalog names, and the next while that is
/// being loaded, so a new file takes effect all at once.
class table final : public entity {
public:
  void restore(std::string_view state) override;
  verdict apply(context& host, std::string_view item) override;
  void save(context& host, snapshot& out) override;
  void attend(context& host) override;
  void handle(context& host, value message, reply& done) override;
  void on_stored(context& /*host*/, const std::optional<error>& /*failure*/) override { is_adopting_ = false; }
  bool resident() const override { return !waiters_.empty(); }
  bool can_leave() const override { return true; }
  std::size_t memory() const override { return sizeof *this + versions_[0].rows.memory() + versions_[1].rows.memory(); }
  std::string inspect(context& host) override;

private:
  struct version {
    bool is_complete() const { return digest && std::ssize(parts) >= part_count; }
    void start(std::optional<std::uint64_t> of, std::int64_t count);

    sorted_rows rows;
    std::optional<std::uint64_t> digest = {};
    std::int64_t part_count = 0;
    std::set<std::int64_t> parts = {};
    std::string columns = pack_list();
    bool is_adopted = false;
  };
  struct waiter {
    std::string message;
    instant deadline;
    reply done;
  };

  version* find(std::uint64_t digest);
  /// Starts it, in the place of the version that is not `in_use`, unless it is there.
  version& make_room(std::uint64_t digest, std::int64_t count, std::optional<std::uint64_t> in_use);
  /// Nothing while the version is not loaded.
  std::optional<std::string> look_up(context& host, value message);

  std::array<version, 2> versions_{version{sorted_rows{'a'}}, version{sorted_rows{'b'}}};
  std::vector<waiter> waiters_;
  bool is_adopting_ = false;
};

} // namespace troupe
