#pragma once

#include "schemas/error.hpp"
#include "schemas/text.hpp"

namespace troupe {

/// Says that `all` has nothing called `name`, and offers the nearest that it has.
template <class Map>
std::string unknown_in(const Map& all, std::string_view what, std::string_view name) {
  std::vector<std::string_view> names;
  names.reserve(all.size());
  for (const auto& entry : all)
    names.emplace_back(entry.first);
  return unknown(what, name, names);
}

/// Throws `not_found` if there is none.
template <class Map>
const auto& named_in(const Map& all, std::string_view what, std::string_view name) {
  const auto found = all.find(name);
  if (found == all.end())
    refuse(error_code::not_found, "{}", unknown_in(all, what, name));
  return found->second;
}

} // namespace troupe
