#include "schemas/row_codec.hpp"

#include "schemas/packer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace troupe {
namespace {

constexpr char encoded_mark = '\xc1';

/// What a step of a body does, after it has copied some tokens from the body before. Stored by number.
enum class edit : std::uint8_t { none, add_to_natural, add_to_digits, replace };
constexpr unsigned last_step_bit = 4;
constexpr unsigned copied_shift = 3;
constexpr unsigned most_copied = 7;
constexpr unsigned argument_shift = 6;

constexpr unsigned same_body_bit = 1;
constexpr unsigned spelt_name_bit = 2;
constexpr unsigned name_shift = 2;

/// Differences of such numbers leave room for a step's other bits.
constexpr std::size_t most_digits = 16;

/// Small for a small difference of either sign.
std::uint64_t difference(std::uint64_t to, std::uint64_t from) {
  const std::uint64_t change = to - from;
  return (change << 1U) ^ (0 - (change >> 63U));
}
std::uint64_t plus(std::uint64_t from, std::uint64_t folded) { return from + ((folded >> 1U) ^ (0 - (folded & 1U))); }

inline void put_varint(std::string& out, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U)
    out.push_back(static_cast<char>(number | 0x80U));
  out.push_back(static_cast<char>(number));
}

inline std::string_view take_bytes(std::string_view& in, std::size_t count) {
  const std::string_view taken = in.substr(0, count);
  in.remove_prefix(taken.size());
  return taken;
}

inline std::uint64_t take_varint(std::string_view& in) {
  std::uint64_t number = 0;
  for (unsigned shift = 0; !in.empty() && shift < 64; shift += 7) {
    const auto next = static_cast<std::uint8_t>(in.front());
    in.remove_prefix(1);
    number |= std::uint64_t{next & 0x7fU} << shift;
    if (next < 0x80)
      break;
  }
  return number;
}

/// By a token's first byte: its size, or 0 if the bytes after that decide it.
const std::array<std::uint8_t, 256> token_sizes = [] {
  std::array<std::uint8_t, 256> sizes{};
  for (std::size_t first = 0; first < sizes.size(); ++first) {
    const auto size_with = [&](char next) {
      const token head = read_token(std::array<char, longest_head>{static_cast<char>(first), next}.data());
      return head.head_bytes + head.body_bytes();
    };
    sizes.at(first) = size_with(0) == size_with(1) ? static_cast<std::uint8_t>(size_with(0)) : 0;
  }
  return sizes;
}();

[[gnu::noinline]] std::size_t long_token_size(std::string_view in) {
  const token head = peek_token(in);
  return head.head_bytes + head.body_bytes();
}

/// A scalar, or the head of a list or a map. Empty at the end.
inline std::string_view take_token(std::string_view& in) {
  const std::size_t size = in.empty() ? 1 : token_sizes[static_cast<std::uint8_t>(in.front())];
  return take_bytes(in, size > 0 ? size : long_token_size(in));
}

/// Tokens are too short for a call of memcmp to pay.
inline bool are_same(std::string_view one, std::string_view other) {
  return std::equal(one.begin(), one.end(), other.begin(), other.end(),
                    [](char left, char right) { return left == right; });
}

/// Text, as a stem and the number that it ends in.
struct numbered {
  explicit numbered(std::string_view text) {
    std::size_t start = text.size();
    std::uint64_t unit = 1;
    for (std::size_t at = text.size(); at-- > 0 && text.size() - at <= most_digits; unit *= 10) {
      const auto digit = static_cast<std::uint8_t>(text[at] - '0');
      if (digit > 9)
        break;
      number += unit * digit;
      // Zeros in front of the number belong to the stem.
      start = digit > 0 || unit == 1 ? at : start;
    }
    stem = text.substr(0, start);
    has_number = start < text.size();
  }

  std::optional<std::uint64_t> difference_from(const numbered& before) const {
    return has_number && are_same(stem, before.stem) ? std::optional{difference(number, before.number)} : std::nullopt;
  }
  void put_plus(std::string& out, std::uint64_t folded) const {
    const fmt::format_int digits{plus(number, folded)};
    out.append(stem).append(digits.data(), digits.size());
  }

  std::string_view stem;
  std::uint64_t number = 0;
  bool has_number;
};

bool is_short_text(std::string_view token) {
  return !token.empty() && static_cast<std::uint8_t>(token[0]) == 0xa0 + token.size() - 1 && token.size() <= 32;
}

/// Only one that is packed as a packer would pack it again.
std::optional<std::uint64_t> natural_in(std::string_view token) {
  const auto first = token.empty() ? std::uint8_t{0xc0} : static_cast<std::uint8_t>(token.front());
  if (first < 0x80)
    return first;
  if (first < 0xcc || first > 0xce || token.size() != token_sizes[first])
    return std::nullopt;
  std::uint64_t number = 0;
  for (const char byte : token.substr(1))
    number = number << 8U | static_cast<std::uint8_t>(byte);
  return number >= (first == 0xcc ? 0x80 : first == 0xcd ? 0x100 : 0x1'0000) ? std::optional{number} : std::nullopt;
}

/// For tokens that differ.
std::pair<edit, std::uint64_t> edit_between(std::string_view before, std::string_view token) {
  if (is_short_text(token)) {
    if (const auto change = is_short_text(before)
                                ? numbered{token.substr(1)}.difference_from(numbered{before.substr(1)})
                                : std::nullopt)
      return {edit::add_to_digits, *change};
  } else if (const auto number = natural_in(token)) {
    if (const auto earlier = natural_in(before))
      return {edit::add_to_natural, difference(*number, *earlier)};
  }
  return {edit::replace, 0};
}

void put_body(std::string& out, std::string_view before, std::string_view body) {
  unsigned copied = 0;
  const auto put_step = [&](edit does, std::uint64_t argument) {
    put_varint(out, argument << argument_shift | std::exchange(copied, 0) << copied_shift |
                        (body.empty() ? last_step_bit : 0) | static_cast<unsigned>(does));
  };
  if (body.empty())
    put_step(edit::none, 0);
  while (!body.empty()) {
    const std::string_view token = take_token(body);
    const std::string_view earlier = take_token(before);
    if (are_same(token, earlier)) {
      if (++copied == most_copied || body.empty())
        put_step(edit::none, 0);
    } else if (const auto [does, argument] = edit_between(earlier, token); does != edit::replace) {
      put_step(does, argument);
    } else {
      // With nothing left to compare with, the rest goes as it is.
      const std::string_view spelt{token.data(),
                                   token.size() + (before.empty() ? take_bytes(body, body.size()).size() : 0)};
      put_step(edit::replace, spelt.size());
      out.append(spelt);
    }
  }
}

void take_body(std::string_view& in, std::string_view before, std::string& out) {
  out.clear();
  for (std::uint64_t step = 0; (step & last_step_bit) == 0 && !in.empty();) {
    step = take_varint(in);
    const char* const start = before.data();
    for (std::uint64_t left = step >> copied_shift & most_copied; left > 0; --left)
      take_token(before);
    out.append(start, static_cast<std::size_t>(before.data() - start));
    const std::uint64_t argument = step >> argument_shift;
    switch (static_cast<edit>(step & 3U)) {
    case edit::none: break;
    case edit::add_to_natural: out += pack(plus(natural_in(take_token(before)).value_or(0), argument)); break;
    case edit::add_to_digits: {
      const std::size_t head = out.size();
      out.push_back('\0');
      numbered{take_token(before).substr(1)}.put_plus(out, argument);
      out[head] = static_cast<char>(0xa0 + out.size() - head - 1);
      break;
    }
    case edit::replace: take_token(before); out.append(take_bytes(in, argument));
    }
  }
}

} // namespace

void row_encoder::add(row next) {
  if (bytes_.empty())
    bytes_.push_back(encoded_mark);
  put_varint(bytes_, difference(static_cast<std::uint64_t>(next.key.rank), static_cast<std::uint64_t>(last_.key.rank)));
  const std::string_view name = next.key.name;
  const unsigned same_body = next.body == last_.body ? same_body_bit : 0;
  if (const auto change = numbered{name}.difference_from(numbered{last_.key.name})) {
    put_varint(bytes_, *change << name_shift | same_body);
  } else {
    const auto shared = static_cast<std::size_t>(std::ranges::mismatch(name, last_.key.name).in1 - name.begin());
    put_varint(bytes_, shared << name_shift | spelt_name_bit | same_body);
    put_varint(bytes_, name.size() - shared);
    bytes_.append(name.substr(shared));
  }
  if (same_body == 0)
    put_body(bytes_, last_.body, next.body);
  last_ = next;
}

std::string row_encoder::take() { return std::exchange(*this, {}).bytes_; }

bool has_encoded_rows(std::string_view page) { return page.starts_with(encoded_mark); }

bool decode_rows(std::string_view page, absl::FunctionRef<bool(const row&)> visit) {
  // Each row is made from the one before, so two buffers take turns.
  std::array<std::string, 2> names;
  std::array<std::string, 2> bodies;
  std::size_t turn = 0;
  std::size_t body_turn = 0;
  row last{};
  for (take_bytes(page, 1); !page.empty(); turn ^= 1U) {
    last.key.rank = static_cast<std::int64_t>(plus(static_cast<std::uint64_t>(last.key.rank), take_varint(page)));
    const std::uint64_t step = take_varint(page);
    std::string& name = names.at(turn);
    name.clear();
    if ((step & spelt_name_bit) == 0)
      numbered{last.key.name}.put_plus(name, step >> name_shift);
    else
      name.append(last.key.name.substr(0, step >> name_shift)).append(take_bytes(page, take_varint(page)));
    last.key.name = name;
    if ((step & same_body_bit) == 0) {
      take_body(page, last.body, bodies.at(body_turn ^= 1U));
      last.body = bodies.at(body_turn);
    }
    if (!visit(last))
      return false;
  }
  return true;
}

} // namespace troupe
