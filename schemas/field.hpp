#pragma once

#include "schemas/calendar.hpp"
#include "schemas/error.hpp"
#include "schemas/packer.hpp"

#include <initializer_list>
#include <map>
#include <span>
#include <vector>

namespace troupe {

/// The extension type of an unquoted YAML scalar. Only its reader knows whether 007 or 1.50 is
/// meant as text, so it keeps its spelling until then.
constexpr std::int8_t bare_scalar = 1;

/// Packs what a bare scalar means where any type would do: a number, a boolean, or else text.
void put_bare(packer& out, std::string_view spelling);

/// Packs what a file gave without that extension, which clients do not know. A bare scalar becomes text.
void put_plain(packer& out, value written);

/// A value that came from a file, with the line of each of its parts.
struct document {
  std::string packed;
  std::map<std::size_t, int> line_at_offset;
};

/// A part of what a user wrote, in a request or in the cluster file. Its readers check the type,
/// and throw a refusal that says where the fault is. Nil counts as absent.
class field {
public:
  explicit field(value root) : content_{root}, parent_{root}, root_{root} {}
  explicit field(const document& file) : field{value{file.packed}} { file_ = &file; }

  explicit operator bool() const { return !content_.is_nil(); }
  value content() const { return content_; }
  /// Whether it is the word that turns a default off.
  bool is_none() const { return content_.text() == "none"; }

  field operator[](std::string_view key) const;
  /// Refuses anything but a map of these keys, each at most once. Absent is an empty map.
  void allow(std::span<const std::string_view> keys) const;
  void allow(std::initializer_list<std::string_view> keys) const { allow({keys.begin(), keys.size()}); }

  /// Absent is empty, for these three.
  std::vector<field> items() const;
  std::vector<field> one_or_many() const;
  std::vector<std::pair<std::string, field>> members() const;

  /// Requires a list, and gives it unread.
  value list(std::size_t most_items) const;
  std::string text() const;
  /// Text that is not empty and within the limit for ids.
  std::string id() const;
  /// One id or a list of them, in order and each once. Absent is empty.
  std::vector<std::string> ids() const;
  bool boolean() const;
  /// Absent is false.
  bool is_set() const { return *this && boolean(); }
  std::int64_t whole(std::int64_t least, std::int64_t most) const;
  number real(number least, number most) const;
  duration length(duration least = 1ms, duration most = duration::max()) const;
  moment time(const calendar& zone) const;
  /// Nil, a boolean, a finite number or text, packed.
  std::string scalar() const;
  /// The index of the text among `choices`.
  std::size_t choice(std::string_view what, std::span<const std::string_view> choices) const;

  [[noreturn]] void fail(std::string_view problem) const;

private:
  field child(value content) const;
  bool is_bare() const;
  [[noreturn]] void expected(std::string_view wanted) const;

  value content_;
  value parent_;
  std::string_view key_; ///< Set only if `parent_` lacks it.
  value root_;
  const document* file_ = nullptr;
};

} // namespace troupe
