#include "schemas/history.hpp"

#include "schemas/limits.hpp"

namespace troupe {

std::vector<entry_version> versions_of(const catalog_entries& all, const entry_name& name) {
  const auto text_in = [](value given) {
    return given.is_nil() ? std::nullopt : std::optional{std::string{given.text()}};
  };
  std::vector<entry_version> versions;
  if (const auto kept = all.find(history_name(name)); kept != all.end())
    for (const value each : value{*kept->second.packed}.items())
      versions.push_back(
          {each.item(0).natural(), optional_moment_of(each.item(1)), text_in(each.item(2)), text_in(each.item(3))});
  if (const auto now = all.find(name);
      now != all.end() && (versions.empty() || versions.front().revision != now->second.revision))
    versions.insert(versions.begin(), {now->second.revision, {}, {}, *now->second.packed});
  return versions;
}

std::string pack_versions(const std::vector<entry_version>& versions) {
  constexpr std::size_t most_versions = 20;
  collector kept;
  for (const entry_version& each : versions)
    if (kept.count() < 2 || (kept.count() < most_versions && kept.size() < 256 * kib))
      kept.add().put_list(each.revision, each.time, each.service,
                          each.packed ? std::optional{blob{*each.packed}} : std::nullopt);
  return kept.as_list();
}

} // namespace troupe
