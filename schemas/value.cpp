#include "schemas/value.hpp"

namespace troupe {

value value::item(std::size_t index) const {
  for (const value candidate : items())
    if (index-- == 0)
      return candidate;
  return {};
}

value value::operator[](std::string_view key) const {
  for (const auto [name, content] : members())
    if (name.text() == key)
      return content;
  return {};
}

bool same(value left, value right) {
  for (std::uint64_t pending = 1; pending > 0; --pending) {
    const token ours = read_token(left.start());
    const token theirs = read_token(right.start());
    const bool equal =
        left.is_number() ? right.is_number() && left.number() == right.number()
                         : ours.kind == theirs.kind && ours.argument == theirs.argument && left.text() == right.text();
    if (!equal)
      return false;
    pending += ours.children();
    left = value{left.start() + ours.head_bytes + ours.body_bytes()};
    right = value{right.start() + theirs.head_bytes + theirs.body_bytes()};
  }
  return true;
}

std::string_view describe_type(value subject) {
  switch (subject.kind()) {
  case type::nil: return "nil";
  case type::boolean: return "a boolean";
  case type::text: return "text";
  case type::binary: return "binary data";
  case type::extension: return "an extension value";
  case type::list: return "a list";
  case type::map: return "a map";
  default: return "a number";
  }
}

} // namespace troupe
