#include "runtime/gateway/table_upload.hpp"

#include "actors/table/table.hpp"

namespace troupe {

void upload_table(cluster_client& client, const std::string& name, std::uint64_t digest, const std::string& packed,
                  const std::stop_token& stop) {
  const auto is_complete = [&] {
    return value{client.call("table.load", pack_map("table", name, "digest", digest)).c_str()}["complete"].boolean();
  };
  if (is_complete())
    return;
  const value table{packed};
  const value columns = table["columns"];
  std::vector<std::pair<std::int64_t, member>> rows;
  for (const member row : table["rows"].members())
    rows.emplace_back(rank_of_key(row.key.text()), row);
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& left, const auto& right) { return left.first < right.first; });
  // Every node that loads the same file must cut it in the same places.
  std::vector<collector> parts(1);
  for (const auto& [rank, row] : rows)
    (parts.back().size() < 64 * kib ? parts.back() : parts.emplace_back()).add().put_all(row.key, row.content);

  constexpr std::size_t most_open = 8;
  for (std::size_t sent = 0, answered = 0; answered < parts.size() && !stop.stop_requested(); ++answered) {
    for (; sent < std::min(parts.size(), answered + most_open); ++sent)
      client.send("table.load", pack_map("table", name, "digest", digest, "part",
                                         raw{pack_list(sent, parts.size(), columns, raw{parts[sent].as_map()})}));
    if (const answer outcome = client.receive().outcome; !outcome)
      throw refusal{outcome.error()};
  }
  if (!stop.stop_requested() && !is_complete())
    refuse(error_code::unavailable, "another version of table {} was being loaded at the same time", in_quotes(name));
}

} // namespace troupe
