#include "runtime/cluster/catalog.hpp"

#include "schemas/seal.hpp"

namespace troupe {
namespace {

constexpr std::string_view entry_prefix = "e";
constexpr std::string_view last_file_key = "f";
constexpr std::string_view version_key = "v";

std::string key_of(const entry_name& name) {
  return std::string{entry_prefix} + static_cast<char>(name.part) + name.name;
}

/// Actors tell by its address whether a definition has changed.
template <class Definition>
void keep_unchanged(by_name<Definition>& fresh, const by_name<Definition>& before) {
  for (auto& [name, definition] : fresh)
    if (const auto was = before.find(name); was != before.end() && was->second->revision == definition->revision)
      definition = was->second;
}

} // namespace

catalog::catalog(database& store) : store_{store}, defs_{std::make_shared<const definitions>()} {
  store_.scan(entry_prefix, {}, [&](std::string_view key, std::string_view sealed) {
    sequence in{unseal(key, sealed)};
    catalog_entry entry{{}, in.take().natural(), in.take().natural(), in.take().boolean()};
    entry.packed = std::make_shared<const std::string>(in.rest());
    entries_.emplace(entry_name{static_cast<section>(key[1]), std::string{key.substr(2)}}, std::move(entry));
    return true;
  });
  const std::string hashes = store_.get(last_file_key).value_or("");
  for (sequence in{hashes}; !in.done();) {
    const entry_name name{enum_of<section>(in.take()), std::string{in.take().text()}};
    last_file_[name] = in.take().natural();
  }
  definitions stored = read_all(entries_);
  const std::string version = store_.get(version_key).value_or(pack(1));
  stored.version = value{version}.natural();
  defs_ = std::make_shared<const definitions>(std::move(stored));
}

definitions catalog::read_all(const catalog_entries& entries) const {
  definitions all;
  for (const auto& [name, entry] : entries) {
    try {
      all.define(name, field{value{*entry.packed}}, entry);
    } catch (const refusal& problem) {
      refuse("{}: {}", name.text(), problem.what());
    }
    if (name.part == section::terminals && !all.terminals.contains(name.name))
      refuse("{}: has another terminal_no", name.text());
  }
  keep_unchanged(all.hosts, defs_->hosts);
  keep_unchanged(all.terminals, defs_->terminals);
  return all;
}

catalog::change catalog::change_to(const entry_name& name, std::shared_ptr<const std::string> packed) const {
  if (!packed)
    return {name, std::nullopt, "remove"};
  const auto was = entries_.find(name);
  const std::uint64_t version = defs_->version + 1;
  const bool shortens_keep =
      name.part == section::keep && field{value{*packed}}.length() < defs_->keep.value_or(duration::max());
  if (was == entries_.end())
    return {name, catalog_entry{std::move(packed), version, version}, "add", shortens_keep};
  return {name, catalog_entry{std::move(packed), was->second.created, version, was->second.from_file}, "change",
          shortens_keep};
}

std::vector<catalog::change> catalog::compare(const catalog_entries& file) const {
  std::vector<change> changes;
  for (const auto& [name, entry] : file)
    if (const auto was = entries_.find(name);
        was == entries_.end() || (was->second.from_file && *was->second.packed != *entry.packed))
      changes.push_back(change_to(name, entry.packed));
  for (const auto& [name, entry] : entries_)
    if (entry.from_file && !file.contains(name))
      changes.push_back(change_to(name, nullptr));
  return changes;
}

std::vector<std::string> catalog::start_with(const catalog_entries& file) {
  std::vector<std::string> left;
  file_hashes seen;
  for (const auto& [name, entry] : file) {
    seen[name] = hash_of(*entry.packed);
    if (const auto was = entries_.find(name); was != entries_.end() && !was->second.from_file)
      left.push_back(fmt::format("{} was made by terminal.add, so the cluster file leaves it alone", name.text()));
  }
  const auto hash_in = [](const file_hashes& hashes, const entry_name& name) {
    return hashes.contains(name) ? hashes.at(name) : 0;
  };
  std::vector<change> changes;
  const bool is_first_start = defs_->version == 1;
  for (change& each : compare(file)) {
    if (hash_in(seen, each.name) == hash_in(last_file_, each.name))
      continue;
    if (!each.deletes_data || is_first_start) {
      changes.push_back(std::move(each));
      continue;
    }
    left.push_back(
        fmt::format("{} in the cluster file would delete data, so it waits for `troupe apply`", each.name.text()));
    seen[each.name] = hash_in(last_file_, each.name);
  }
  commit(changes, seen);
  return left;
}

void catalog::edit_terminal(const entry_name& name, const front::editor& editor) {
  const auto was = entries_.find(name);
  const auto packed = editor(was == entries_.end() ? std::nullopt : std::optional{*was->second.packed});
  change made = change_to(name, packed ? std::make_shared<const std::string>(*packed) : nullptr);
  // Nothing refers to a terminal, so the other definitions need not be read again.
  definitions next = *defs_;
  if (made.entry) {
    made.entry->from_file = was != entries_.end() && was->second.from_file;
    next.define(name, field{value{*made.entry->packed}}, *made.entry);
  } else {
    next.remove_terminal(name.name);
  }
  store({made}, {}, std::move(next));
}

void catalog::commit(const std::vector<change>& changes, const std::optional<file_hashes>& seen) {
  // A node must be able to start on a full disk.
  if (changes.empty() && defs_->version > 1 && seen.value_or(last_file_) == last_file_)
    return;
  catalog_entries next = entries_;
  for (const change& each : changes)
    if (each.entry)
      next[each.name] = *each.entry;
    else
      next.erase(each.name);
  store(changes, seen, read_all(next));
}

void catalog::store(const std::vector<change>& changes, const std::optional<file_hashes>& seen, definitions next) {
  next.version = defs_->version + 1;
  const auto failure = store_.write([&](database::changes& out) {
    out.put(version_key, pack(next.version));
    for (const change& each : changes)
      if (const auto& entry = each.entry)
        out.put(key_of(each.name), pack(entry->created, entry->revision, entry->from_file, raw{*entry->packed}));
      else
        out.erase(key_of(each.name));
    if (!seen)
      return;
    packer hashes;
    for (const auto& [name, hash] : *seen)
      hashes.put_all(name.part, name.name, hash);
    out.put(last_file_key, hashes.bytes());
  });
  if (failure)
    throw refusal{*failure};
  for (const change& each : changes)
    if (each.entry)
      entries_[each.name] = *each.entry;
    else
      entries_.erase(each.name);
  if (seen)
    last_file_ = *seen;
  defs_ = std::make_shared<const definitions>(std::move(next));
}

} // namespace troupe
