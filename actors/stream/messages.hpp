#pragma once

#include "schemas/packer.hpp"
#include "schemas/placement.hpp"

namespace troupe {

constexpr kind_id stream_kind_id{6};

/// A stream's journal item is any number of lists that start with one of these. Stored by number.
enum class stream_item : std::uint8_t {
  append,      ///< Then the time, the user, whether its id must be new, the item, and when that happened.
  seek,        ///< Then the group, a time, and whether it is only for a new group.
  acknowledge, ///< Then the group, its generation, and ranges.
  forget,      ///< Then the group.
  trim,        ///< Then the first offset to keep.
  erase,       ///< Then a time, a salt, and users.
  scrub,       ///< Then the offset from which to blank some items of erased users.
};

/// A message to a stream is a list that starts with one of these.
enum class stream_verb : std::uint8_t {
  read,    ///< Then a `stream_read`.
  release, ///< Then the group, its generation, and the ranges of one open batch.
  describe,
  /// Then two times, and the offset to stop before, or nil. Its answer is a list of the last few items between
  /// those, the offset of the first, and whether more come before it.
  look_back,
};

/// A piece that adds an item: a packed map with an `id`. With `is_unique`, the stream ignores it
/// while it has another with that id. One user's items are read in order. It is also ignored if its
/// user was erased after it `happened`.
inline std::string pack_append(moment time, std::string_view user, bool is_unique, std::string_view item,
                               moment happened) {
  return pack_list(stream_item::append, time, user, is_unique, raw{item}, happened);
}

/// Its answer is a list of the items, the group's generation, their ranges, and the offset to read after.
struct stream_read {
  static stream_read read(value packed) {
    return {std::string{packed.item(0).text()},
            duration_of(packed.item(1)),
            packed.item(2).integer(),
            optional_moment_of(packed.item(3)),
            duration_of(packed.item(4)),
            packed.item(5).natural(),
            packed.item(6).is_nil() ? std::nullopt : std::optional{packed.item(6).integer()}};
  }
  std::string packed() const { return pack_list(group, wait, limit, from, ack_within, most_open, edge); }

  std::string group; ///< Empty reads with none.
  duration wait = {};
  std::int64_t limit = 100;
  std::optional<moment> from = {};
  duration ack_within = 30s;
  std::size_t most_open = 1000;
  /// With a group, the offset to stop before. With none, that to start at.
  std::optional<std::int64_t> edge = {};
};

} // namespace troupe
