#pragma once

#include "schemas/token.hpp"

#include <bit>
#include <limits>
#include <string>
#include <string_view>

namespace troupe {

/// Holds every 64-bit integer and every double exactly, so that 3 equals 3.0 and nothing rounds.
using number = long double;
static_assert(std::numeric_limits<number>::digits >= 64);

template <class Element>
class elements;
struct member;

/// A view of one MessagePack value. The bytes must be whole and well formed: troupe packed them,
/// or a `framer` passed them. An accessor for another type gives zero or nothing.
class value {
public:
  value() = default;
  explicit value(const char* at) : at_{at} {}
  explicit value(std::string_view packed) : at_{packed.data()} {}
  explicit value(const std::string& packed) : at_{packed.data()} {}
  explicit value(std::string&&) = delete;

  type kind() const { return read_token(at_).kind; }
  bool is_nil() const { return *at_ == '\xc0'; }
  bool is_boolean() const { return kind() == type::boolean; }
  bool is_integer() const { return is_between(type::natural, type::integer); }
  bool is_number() const { return is_between(type::natural, type::real64); }
  bool is_string() const { return is_between(type::text, type::binary); }
  bool is_list() const { return kind() == type::list; }
  bool is_map() const { return kind() == type::map; }

  bool boolean() const { return *at_ == '\xc3'; }
  std::int64_t integer() const { return is_integer() ? static_cast<std::int64_t>(read_token(at_).argument) : 0; }
  std::uint64_t natural() const { return static_cast<std::uint64_t>(integer()); }
  troupe::number number() const;

  /// The body of a text, a binary or an extension.
  std::string_view text() const {
    const token head = read_token(at_);
    return {at_ + head.head_bytes, head.body_bytes()};
  }
  /// Requires an extension.
  std::int8_t extension_type() const { return static_cast<std::int8_t>(*(text().data() - 1)); }

  /// How many items a list has, or members a map.
  std::size_t size() const { return is_between(type::list, type::map) ? read_token(at_).argument : 0; }
  elements<value> items() const;
  /// The items of a list, or else this value alone.
  elements<value> each() const;
  elements<member> members() const;
  /// Nil where there is no such item or member.
  value item(std::size_t index) const;
  value operator[](std::string_view key) const;

  /// Whatever was packed after this value.
  value next() const {
    const char* at = at_;
    for (std::uint64_t left = 1; left > 0; --left) {
      const token head = read_token(at);
      at += head.head_bytes + head.body_bytes();
      left += head.children();
    }
    return value{at};
  }
  const char* start() const { return at_; }
  std::string_view packed() const { return {at_, next().at_}; }

private:
  bool is_between(type low, type high) const {
    const type found = kind();
    return found >= low && found <= high;
  }
  value first_child() const { return value{at_ + read_token(at_).head_bytes}; }

  const char* at_ = "\xc0";
};

struct member {
  value key;
  value content;
};

template <class Element>
class elements {
public:
  elements(value first, std::size_t count) : at_{first}, left_{count} {}

  elements begin() const { return *this; }
  static std::nullptr_t end() { return nullptr; }
  bool operator==(std::nullptr_t) const { return left_ == 0; }

  Element operator*() const {
    if constexpr (std::is_same_v<Element, member>)
      return {at_, at_.next()};
    else
      return at_;
  }
  elements& operator++() {
    if (--left_ > 0)
      at_ = std::is_same_v<Element, member> ? at_.next().next() : at_.next();
    return *this;
  }

private:
  value at_;
  std::size_t left_;
};

inline elements<value> value::items() const { return {first_child(), is_list() ? size() : 0}; }
inline elements<value> value::each() const { return is_list() ? items() : elements<value>{*this, 1}; }
inline elements<member> value::members() const { return {first_child(), is_map() ? size() : 0}; }

inline number value::number() const {
  const token head = read_token(at_);
  switch (head.kind) {
  case type::natural: return static_cast<troupe::number>(head.argument);
  case type::integer: return static_cast<troupe::number>(static_cast<std::int64_t>(head.argument));
  case type::real32: return std::bit_cast<float>(static_cast<std::uint32_t>(head.argument));
  case type::real64: return std::bit_cast<double>(head.argument);
  default: return 0;
  }
}

/// Reads values that were packed one after another.
class sequence {
public:
  explicit sequence(std::string_view packed) : at_{packed}, end_{packed.data() + packed.size()} {}

  bool done() const { return at_.start() >= end_; }
  /// Nil once done, so that a later release can add to the end of a stored format.
  value take() {
    if (done())
      return {};
    const value taken = at_;
    at_ = at_.next();
    return taken;
  }
  std::string_view rest() const { return {at_.start(), end_}; }

private:
  value at_;
  const char* end_;
};

/// Equality of meaning, whatever the widths in which numbers were packed. Maps compare in order.
bool same(value left, value right);

/// "a list", "text" and so on, for messages.
std::string_view describe_type(value subject);

} // namespace troupe
