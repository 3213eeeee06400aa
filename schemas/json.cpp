#include "schemas/json.hpp"

#include "schemas/error.hpp"
#include "schemas/packer.hpp"
#include "schemas/text.hpp"

#include <fmt/compile.h>
#include <simdjson.h>

#include <cmath>

namespace troupe {
namespace {

void put_element(packer& out, simdjson::dom::element element) {
  using kind = simdjson::dom::element_type;
  switch (element.type()) {
  case kind::ARRAY: {
    const simdjson::dom::array items = element.get_array().value_unsafe();
    out.list(items.size());
    for (const simdjson::dom::element item : items)
      put_element(out, item);
    break;
  }
  case kind::OBJECT: {
    const simdjson::dom::object members = element.get_object().value_unsafe();
    out.map(members.size());
    for (const auto [key, content] : members)
      put_element(out.put(key), content);
    break;
  }
  case kind::INT64: out.put(element.get_int64().value_unsafe()); break;
  case kind::UINT64: out.put(element.get_uint64().value_unsafe()); break;
  case kind::DOUBLE: out.put(element.get_double().value_unsafe()); break;
  case kind::STRING: out.put(element.get_string().value_unsafe()); break;
  case kind::BOOL: out.put(element.get_bool().value_unsafe()); break;
  case kind::NULL_VALUE: out.put(std::nullopt); break;
  }
}

void append_string(std::string& out, std::string_view text) {
  const auto is_special = [](char letter) {
    return static_cast<unsigned char>(letter) < 0x20 || letter == '"' || letter == '\\' || letter == 0x7f;
  };
  out += '"';
  while (true) {
    const std::string_view plain{text.begin(), std::ranges::find_if(text, is_special)};
    out += plain;
    if (plain.size() == text.size())
      break;
    const char letter = text[plain.size()];
    if (letter == '"' || letter == '\\')
      out += {'\\', letter};
    else if (letter == '\n')
      out += "\\n";
    else
      out += fmt::format("\\u{:04x}", static_cast<int>(letter));
    text.remove_prefix(plain.size() + 1);
  }
  out += '"';
}

template <class Number>
void append_number(std::string& out, Number figure) {
  std::array<char, 32> digits;
  out.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), figure));
}

/// Returns what was packed after it, so that nothing is walked twice.
value append(std::string& out, value subject) {
  const token head = read_token(subject.start());
  value next{subject.start() + head.head_bytes + head.body_bytes()};
  switch (head.kind) {
  case type::list:
  case type::map:
    out += head.kind == type::map ? '{' : '[';
    for (std::uint64_t index = 0; index < head.children(); ++index) {
      if (index > 0)
        out += head.kind == type::map && index % 2 == 1 ? ':' : ',';
      next = append(out, next);
    }
    out += head.kind == type::map ? '}' : ']';
    break;
  case type::natural: append_number(out, subject.natural()); break;
  case type::integer: append_number(out, subject.integer()); break;
  case type::real32:
  case type::real64:
    if (const auto real = static_cast<double>(subject.number()); std::isfinite(real))
      append_number(out, real);
    else
      out += "null";
    break;
  case type::boolean: out += subject.boolean() ? "true" : "false"; break;
  case type::nil: out += "null"; break;
  default:
    if (const std::string_view text = subject.text(); is_utf8(text))
      append_string(out, text);
    else
      append_string(out, printable(text));
  }
  return next;
}

} // namespace

std::string from_json(std::string_view json) {
  thread_local simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (const auto failure = parser.parse(json.data(), json.size()).get(root))
    refuse("not valid JSON: {}", simdjson::error_message(failure));
  packer out;
  out.reserve(json.size());
  put_element(out, root);
  return out.take();
}

std::string to_json(value subject) {
  std::string out;
  // Enough for most events, which would otherwise be moved four times as they grow.
  out.reserve(subject.is_map() ? 240 : 0);
  append(out, subject);
  return out;
}

std::string text_of(value content) {
  if (content.is_string() || content.is_nil())
    return std::string{content.text()};
  auto digits = whole_text(content);
  return digits ? std::move(*digits) : to_json(content);
}

} // namespace troupe
