#include "schemas/json.hpp"

#include "schemas/error.hpp"
#include "schemas/packer.hpp"
#include "schemas/text.hpp"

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
  out += '"';
  for (const char letter : text) {
    if (letter == '"' || letter == '\\')
      out += {'\\', letter};
    else if (letter == '\n')
      out += "\\n";
    else if (static_cast<unsigned char>(letter) < 0x20 || letter == 0x7f)
      out += fmt::format("\\u{:04x}", static_cast<int>(letter));
    else
      out += letter;
  }
  out += '"';
}

void append(std::string& out, value subject) {
  const char* separator = "";
  if (subject.is_list()) {
    out += '[';
    for (const value item : subject.items())
      append(out.append(std::exchange(separator, ",")), item);
    out += ']';
  } else if (subject.is_map()) {
    out += '{';
    for (const auto [key, content] : subject.members()) {
      append(out.append(std::exchange(separator, ",")), key);
      append(out.append(":"), content);
    }
    out += '}';
  } else if (subject.is_integer()) {
    out += whole_text(subject).value_or("");
  } else if (subject.is_number() && std::isfinite(subject.number())) {
    out += fmt::format("{}", static_cast<double>(subject.number()));
  } else if (subject.is_boolean()) {
    out += subject.boolean() ? "true" : "false";
  } else if (subject.is_nil() || subject.is_number()) {
    out += "null";
  } else if (is_utf8(subject.text())) {
    append_string(out, subject.text());
  } else {
    append_string(out, printable(subject.text()));
  }
}

} // namespace

std::string from_json(std::string_view json) {
  thread_local simdjson::dom::parser parser;
  simdjson::dom::element root;
  if (const auto failure = parser.parse(json.data(), json.size()).get(root))
    refuse("not valid JSON: {}", simdjson::error_message(failure));
  packer out;
  put_element(out, root);
  return out.take();
}

std::string to_json(value subject) {
  std::string out;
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
