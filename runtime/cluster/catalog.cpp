#include "runtime/cluster/catalog.hpp"

#include "schemas/cluster_file.hpp"
#include "schemas/history.hpp"

namespace troupe {
namespace {

/// Actors tell by its address whether a definition has changed.
template <class Definition>
void keep_unchanged(by_name<Definition>& fresh, const by_name<Definition>& before) {
  for (auto& [name, definition] : fresh)
    if (const auto was = before.find(name); was != before.end() && was->second->revision == definition->revision)
      definition = was->second;
}

void read_entry(const entry_name& name, const catalog_entry& entry, const document* source,
                absl::FunctionRef<void(const field&)> read) {
  if (source != nullptr)
    return read(field{*source});
  try {
    read(field{value{*entry.packed}});
  } catch (const refusal& problem) {
    refuse("{}: {}", name.text(), problem.what());
  }
}

void define_entry(definitions& all, const entry_name& name, const catalog_entry& entry,
                  const document* source = nullptr) {
  read_entry(name, entry, source, [&](const field& given) { all.define(name, given, entry); });
  if (name.part == section::services && !all.services.contains(name.name))
    refuse("{}: has another name", name.text());
  if (name.part == section::terminals && !all.terminals.contains(name.name))
    refuse("{}: has another terminal_no", name.text());
}

} // namespace

catalog::catalog()
    : entries_{std::make_shared<const catalog_entries>()}, defs_{std::make_shared<const definitions>()} {}

catalog::catalog(const cluster_state& state, const catalog& before) : entries_{state.catalog} {
  changes made;
  for (const auto& [name, entry] : *entries_)
    if (const auto was = before.entries_->find(name);
        was == before.entries_->end() || was->second.revision != entry.revision)
      made[name] = entry;
  for (const auto& was : *before.entries_)
    if (!entries_->contains(was.first))
      made[was.first];
  definitions next = before.with(made);
  next.version = state.catalog_version;
  defs_ = std::make_shared<const definitions>(std::move(next));
}

definitions catalog::with(const changes& made, const document* source) const {
  // Nothing refers to a terminal, so after a change of terminals the rest need not be read again.
  if (std::all_of(made.begin(), made.end(), [](const auto& each) { return each.first.part == section::terminals; })) {
    definitions next = *defs_;
    for (const auto& [name, entry] : made)
      entry ? define_entry(next, name, *entry) : next.remove_terminal(name.name);
    return next;
  }
  catalog_entries entries = *entries_;
  for (const auto& [name, entry] : made)
    if (entry)
      entries[name] = *entry;
    else
      entries.erase(name);
  definitions next;
  // The settings for all agents are the base of those for one.
  if (const auto base = entries.find({section::pools, "*"}); base != entries.end())
    define_entry(next, base->first, base->second);
  for (const auto& [name, entry] : entries)
    if (name.part == section::tables && !made.contains(name))
      next.tables[name.name] = defs_->tables.at(name.name);
    else
      define_entry(next, name, entry, made.contains(name) ? source : nullptr);
  for (const auto& each : entries)
    if (each.first.part == section::features)
      read_entry(each.first, each.second, made.contains(each.first) ? source : nullptr,
                 [&](const field& given) { next.features.link(each.first.name, given, next.zone); });
  keep_unchanged(next.hosts, defs_->hosts);
  keep_unchanged(next.terminals, defs_->terminals);
  return next;
}

catalog_entry catalog::revise(const entry_name& name, std::shared_ptr<const std::string> packed) const {
  const auto was = entries_->find(name);
  const std::uint64_t version = defs_->version + 1;
  return was == entries_->end() ? catalog_entry{std::move(packed), version, version}
                                : catalog_entry{std::move(packed), was->second.created, version, was->second.from_file};
}

bool catalog::deletes_data(const entry_name& name, const std::optional<catalog_entry>& entry) const {
  const auto stream = defs_->streams.find(name.name);
  if (name.part == section::streams && stream != defs_->streams.end()) {
    const stream_definition next =
        entry ? stream_definition::read(field{value{*entry->packed}}, defs_->zone) : stream_definition{};
    return next.keep < stream->second.keep ||
           next.max_age.value_or(duration::max()) < stream->second.max_age.value_or(duration::max());
  }
  return entry && name.part == section::keep &&
         retention::read(field{value{*entry->packed}}).is_shorter_than(defs_->keep);
}

std::string_view catalog::verb_for(const entry_name& name, const std::optional<catalog_entry>& entry) const {
  return !entry ? "remove" : entries_->contains(name) ? "change" : "add";
}

catalog::changes catalog::compare(const catalog_entries& file) const {
  changes found;
  for (const auto& [name, entry] : file)
    if (const auto was = entries_->find(name);
        was == entries_->end() || (was->second.from_file && *was->second.packed != *entry.packed))
      found[name] = revise(name, entry.packed);
  for (const auto& [name, entry] : *entries_)
    if (entry.from_file && !file.contains(name))
      found[name];
  return found;
}

catalog::changes catalog::start_with(const catalog_entries& file, file_hashes& seen,
                                     std::vector<std::string>& left_alone) const {
  const file_hashes last = std::exchange(seen, {});
  for (const auto& [name, entry] : file) {
    // A table counts by its rows, which format 2 held in the entry itself.
    const std::uint64_t digest = name.part == section::tables ? table_definition::read(entry.packed).digest : 0;
    seen[name] = digest != 0 ? digest : hash_of(*entry.packed);
    if (const auto was = entries_->find(name); was != entries_->end() && !was->second.from_file)
      left_alone.push_back(
          fmt::format("{} was made by terminal.add, so the cluster file leaves it alone", name.text()));
  }
  const auto hash_in = [](const file_hashes& hashes, const entry_name& name) {
    return hashes.contains(name) ? hashes.at(name) : 0;
  };
  changes found = compare(file);
  std::erase_if(found, [&](const auto& each) {
    if (hash_in(seen, each.first) == hash_in(last, each.first))
      return true;
    if (!deletes_data(each.first, each.second))
      return false;
    left_alone.push_back(
        fmt::format("{} in the cluster file would delete data, so it waits for `troupe apply`", each.first.text()));
    seen[each.first] = hash_in(last, each.first);
    return true;
  });
  return found;
}

catalog::changes catalog::edit(const entry_name& name, const front::editor& editor) const {
  const auto was = entries_->find(name);
  const auto packed = editor(was == entries_->end() ? std::nullopt : std::optional{*was->second.packed});
  if (!packed)
    return {{name, std::nullopt}};
  catalog_entry entry = revise(name, std::make_shared<const std::string>(*packed));
  // Files leave alone only the terminals that a command has added.
  entry.from_file = was != entries_->end() ? was->second.from_file : name.part != section::terminals;
  return {{name, entry}};
}

catalog::changes catalog::with_history(changes planned, const std::string& service, moment now) const {
  for (const auto& [name, entry] : changes{planned}) {
    if (!is_editable(name.part))
      continue;
    std::vector<entry_version> versions = versions_of(*entries_, name);
    versions.insert(versions.begin(),
                    {defs_->version + 1, now, service, entry ? std::optional{*entry->packed} : std::nullopt});
    planned[history_name(name)]
        .emplace(revise(history_name(name), std::make_shared<const std::string>(pack_versions(versions))))
        .from_file = false;
  }
  return planned;
}

std::shared_ptr<const definitions> catalog::draft(const entry_name& name, const document& content) const {
  return std::make_shared<const definitions>(
      with({{name, revise(name, std::make_shared<const std::string>(content.packed))}}, &content));
}

} // namespace troupe
