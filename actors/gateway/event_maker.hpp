#pragma once

#include "actors/gateway/record_source.hpp"

namespace troupe {

/// Turns records into events for `event.put`.
class event_maker {
public:
  /// Whoever has the record. Its calls come in the order of the record's events.
  class receiver {
  public:
    virtual ~receiver() = default;
    /// For an event that has none. `content` is a hash of what it holds, and `index` its place in its record.
    virtual std::string id_for(std::uint64_t content, std::size_t index) = 0;
    virtual void take(std::string_view packed_event) = 0;
    virtual void reject(std::string_view reason) = 0;
    /// It does not pass the parse's `where`.
    virtual void skip() = 0;
  };

  /// The id of the event that has this content, after that many like it. It can never change.
  static std::string id_by_content(std::uint64_t content, std::uint64_t earlier);

  /// The definition must outlive it.
  explicit event_maker(const parse_definition& parse);

  void make(const record& source, receiver& to);
  /// Empty if it is blank, or is named only in its events. Throws a refusal.
  std::string user_in(const record& source) const;

private:
  void make_one(value columns, std::size_t index, bool is_listed, receiver& to);
  std::optional<moment> read_time(value given, std::string_view column) const;
  void put_attr(packer& out, const std::string& name, const column_source& source, value given) const;
  /// Returns a hash of the columns that are not parts of the event.
  std::uint64_t collect_attrs(value columns, bool needs_hash);

  const parse_definition& parse_;
  std::vector<std::string_view> event_columns_;
  std::vector<std::string_view> declared_names_; ///< Of attrs, and of their columns.
  packer columns_;
  packer attrs_;
  std::size_t attr_count_ = 0;
  packer event_;
};

} // namespace troupe
