#pragma once

#include "actors/entity.hpp"

namespace troupe {

/// A note is a little state that the cluster keeps for a job of its own, such as how far an export has got.
struct note {
  std::uint64_t version = 0;
  std::string content = {};
  /// Numbers that only rise, apart from the content and its version.
  std::map<std::string, std::int64_t, std::less<>> marks = {};
};

kind note_kind();

void read_note(front& node, std::string key, absl::AnyInvocable<void(result<note>)> then);
/// Fails with `busy` if the note is no longer at that version.
void replace_note(front& node, std::string_view key, std::uint64_t version, std::string_view content, reply done);
/// `marks` is a packed map.
void raise_marks(front& node, std::string_view key, std::string_view marks, reply done);

} // namespace troupe
