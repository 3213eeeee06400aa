#include "runtime/cluster/own_records.hpp"

namespace troupe {
namespace {

const std::string last_file_key = "f";
const std::string copies_key = "c";

} // namespace

own_records::own_records(catalog_file& store) : store_{store} {
  catalog_entries old_entries;
  for (const auto& [key, content] : store_.read()) {
    sequence in{content};
    if (key == last_file_key) {
      for (last_file_.emplace(); !in.done();) {
        const entry_name name{enum_of<section>(in.take()), std::string{in.take().text()}};
        (*last_file_)[name] = in.take().natural();
      }
    } else if (key == copies_key) {
      last_copies_ = in.take().natural();
      last_name_ = in.take().text();
    } else if (key == "v") {
      format_1_catalog_.emplace().catalog_version = in.take().natural();
      format_1_keys_.emplace_back(key);
    } else if (key.starts_with('e')) {
      catalog_entry entry{{}, in.take().natural(), in.take().natural(), in.take().boolean()};
      entry.packed = std::make_shared<const std::string>(in.rest());
      old_entries.emplace(entry_name{static_cast<section>(key[1]), key.substr(2)}, std::move(entry));
      format_1_keys_.emplace_back(key);
    } else {
      values_.emplace(key, content);
    }
  }
  if (!format_1_catalog_)
    return;
  format_1_catalog_->catalog = std::make_shared<const catalog_entries>(std::move(old_entries));
  last_file_ = last_file_.value_or(catalog::file_hashes{});
}

control::settings own_records::settings_for(const cluster_file& file, const node_settings& self,
                                            const recovery& recovers) const {
  if (self.peer && !last_name_.empty() && last_name_ != self.name && file.nodes.size() > 1)
    refuse(error_code::unavailable, "{} is the data folder of node {}; a new node starts with an empty one",
           printable(self.data.string()), in_quotes(last_name_));
  control::settings made{self.description(),
                         {},
                         file.copies,
                         file.replace_after,
                         file.entries && last_copies_ != 0 && last_copies_ != file.copies ? file.copies : 0};
  made.survivors = recovers.survivors;
  made.accepts_loss = recovers.accepts_loss;
  // A folder of format 1 holds a whole cluster of one, which the file's other nodes then join.
  if (format_1_catalog_) {
    made.founders = {made.self};
    made.first_state = *format_1_catalog_;
    return made;
  }
  for (const node_settings& each : file.nodes)
    made.founders.push_back(each.description());
  catalog_entries entries = file.entries.value_or(catalog_entries{});
  for (auto& entry : entries)
    entry.second.created = entry.second.revision = made.first_state.catalog_version;
  made.first_state.catalog = std::make_shared<const catalog_entries>(std::move(entries));
  return made;
}

void own_records::remember_file(const catalog::file_hashes& seen, std::size_t copies, const std::string& name) {
  if (last_file_ == seen && last_copies_ == copies && last_name_ == name && format_1_keys_.empty())
    return;
  packer hashes;
  for (const auto& [entry, hash] : seen)
    hashes.put_all(entry.part, entry.name, hash);
  catalog_file::changes made{{last_file_key, hashes.take()}, {copies_key, pack(copies, name)}};
  for (const std::string& key : format_1_keys_)
    made[key];
  store_.write(made);
}

bool own_records::store(const stored_values& changes) {
  catalog_file::changes made;
  for (const auto& [key, content] : changes)
    made[key] = content.empty() ? std::nullopt : std::optional{content};
  return !store_.write(made);
}

} // namespace troupe
