#include "actors/gateway/row_fetcher.hpp"

#include "actors/table/table.hpp"
#include "schemas/json.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

constexpr std::size_t cache_bytes = 32 * mib;

/// Throws a refusal.
std::string read_rows(const answer& body) {
  if (!body)
    throw refusal{body.error()};
  std::string rows = from_json(*body);
  if (!value{rows}.is_map())
    refuse("expected a JSON object with an object for each key, not {}", describe_type(value{rows}));
  for (const auto [key, row] : value{rows}.members())
    if (!row.is_map() && !row.is_nil())
      refuse("expected an object or null for {}, not {}", in_quotes(key.text()), describe_type(row));
  return rows;
}

std::string as_table_answer(const std::vector<std::string>& rows) {
  packer out;
  out.list(2).list(0).list(rows.size());
  for (const std::string& row : rows)
    out.put(raw{row});
  return out.take();
}

} // namespace

void row_fetcher::fetch(front& node, const definitions& defs, const transform_step& step, std::vector<std::string> keys,
                        reply done) {
  if (const auto* lookup = std::get_if<lookup_step>(&step))
    node.ask({table_kind_id, lookup->table},
             pack_list(table_verb::look_up, defs.tables.at(lookup->table)->digest, keys), std::move(done));
  else
    call(node, std::get<call_step>(step), std::move(keys), std::move(done));
}

void row_fetcher::remember(std::string key, std::string_view row, instant until) {
  const std::lock_guard lock{mutex_};
  if (newer_bytes_ += key.size() + row.size() + 2 * sizeof(remembered); newer_bytes_ > cache_bytes) {
    older_ = std::exchange(newer_, {});
    newer_bytes_ = 0;
  }
  newer_.insert_or_assign(std::move(key), remembered{std::string{row}, until});
}

void row_fetcher::call(front& node, const call_step& step, std::vector<std::string> keys, reply done) {
  const std::string prefix = pack(hash_of(pack(step.target.url, step.target.headers, step.cache)));
  const instant now = node.now().steady;
  std::vector<std::string> rows(keys.size());
  std::vector<std::string_view> lacking;
  std::unique_lock lock{mutex_};
  for (std::size_t index = 0; index < keys.size(); ++index) {
    for (const auto* cache : {&older_, &newer_})
      if (const auto found = cache->find(prefix + keys[index]); found != cache->end() && now < found->second.until)
        rows[index] = found->second.row;
    if (rows[index].empty())
      lacking.emplace_back(keys[index]);
  }
  lock.unlock();
  if (lacking.empty())
    return done(as_table_answer(rows));
  std::string body = to_json(value{pack_map("keys", lacking).c_str()});
  auto then = [this, prefix, until = now + step.cache, keys = std::move(keys), rows = std::move(rows),
               done = std::move(done)](const answer& response) mutable {
    try {
      const std::string given = read_rows(response);
      absl::flat_hash_map<std::string_view, value> by_key;
      for (const auto [key, row] : value{given}.members())
        by_key.emplace(key.text(), row);
      for (std::size_t index = 0; index < keys.size(); ++index)
        if (rows[index].empty())
          remember(prefix + keys[index], rows[index] = by_key[keys[index]].packed(), until);
      done(as_table_answer(rows));
    } catch (const refusal& problem) {
      done(error{error_code::unavailable, fmt::format("call: {}", problem.what())});
    }
  };
  node.post(step.target, std::move(body), reply{std::move(then)});
}

} // namespace troupe
