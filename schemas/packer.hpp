#pragma once

#include "schemas/clock.hpp"
#include "schemas/value.hpp"

#include <concepts>
#include <optional>
#include <string>
#include <vector>

namespace troupe {

/// Bytes that are MessagePack already.
struct raw {
  std::string_view packed;
};

/// Bytes to pack as binary, not as text.
struct blob {
  std::string_view bytes;
};

/// Builds MessagePack. Moments and durations become milliseconds.
class packer {
public:
  packer& list(std::size_t items);
  packer& map(std::size_t members);
  packer& extension(std::int8_t subtype, std::string_view body);

  packer& put(std::nullopt_t);
  packer& put(std::string_view text);
  packer& put(blob binary);
  packer& put(double real);
  /// A whole number becomes an integer where one can hold it.
  packer& put(number exact);
  packer& put(const char* text) { return put(std::string_view{text}); }
  packer& put(const std::string& text) { return put(std::string_view{text}); }
  packer& put(value packed) { return put(raw{packed.packed()}); }
  packer& put(moment time) { return put(time.time_since_epoch()); }
  packer& put(duration length) { return put(length.count()); }
  packer& put(raw bytes) {
    bytes_ += bytes.packed;
    return *this;
  }

  template <std::integral T>
  packer& put(T whole) {
    if constexpr (std::is_same_v<T, bool>)
      return put_boolean(whole);
    else if constexpr (std::is_signed_v<T>)
      return put_signed(whole);
    else
      return put_unsigned(whole);
  }
  template <class T>
    requires std::is_enum_v<T>
  packer& put(T choice) {
    return put(static_cast<std::underlying_type_t<T>>(choice));
  }
  template <class T>
  packer& put(const std::optional<T>& maybe) {
    return maybe ? put(*maybe) : put(std::nullopt);
  }
  template <class T>
  packer& put(const std::vector<T>& items) {
    list(items.size());
    for (const T& item : items)
      put(item);
    return *this;
  }

  template <class... Values>
  packer& put_all(const Values&... values) {
    (put(values), ...);
    return *this;
  }
  template <class... Items>
  packer& put_list(const Items&... items) {
    return list(sizeof...(items)).put_all(items...);
  }
  /// Takes key, content, key, content...
  template <class... Pairs>
  packer& put_map(const Pairs&... pairs) {
    static_assert(sizeof...(pairs) % 2 == 0);
    return map(sizeof...(pairs) / 2).put_all(pairs...);
  }

  std::string_view bytes() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  void reserve(std::size_t bytes) { bytes_.reserve(bytes); }
  void clear() { bytes_.clear(); }
  std::string take() { return std::move(bytes_); }

private:
  packer& put_boolean(bool truth);
  packer& put_signed(std::int64_t whole);
  packer& put_unsigned(std::uint64_t whole);

  std::string bytes_;
};

/// A list or a map whose size is known only at its end.
class collector {
public:
  /// Where to pack exactly one more item, or one key and its content.
  packer& add() {
    ++count_;
    return body_;
  }
  std::size_t count() const { return count_; }
  std::size_t size() const { return body_.size(); }
  std::string as_list() const { return packer{}.list(count_).put(raw{body_.bytes()}).take(); }
  std::string as_map() const { return packer{}.map(count_).put(raw{body_.bytes()}).take(); }

private:
  packer body_;
  std::size_t count_ = 0;
};

template <class... Values>
std::string pack(const Values&... values) {
  return packer{}.put_all(values...).take();
}
template <class... Items>
std::string pack_list(const Items&... items) {
  return packer{}.put_list(items...).take();
}
template <class... Pairs>
std::string pack_map(const Pairs&... pairs) {
  return packer{}.put_map(pairs...).take();
}

/// The inverses of `packer::put`, for what troupe packed itself.
inline duration duration_of(value packed) { return duration{packed.integer()}; }
inline moment moment_of(value packed) { return moment{duration_of(packed)}; }
inline std::optional<moment> optional_moment_of(value packed) {
  return packed.is_nil() ? std::nullopt : std::optional{moment_of(packed)};
}
template <class Enum>
Enum enum_of(value packed) {
  return static_cast<Enum>(packed.integer());
}

} // namespace troupe
