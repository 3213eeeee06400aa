#include "actors/table/kind.hpp"

#include "actors/table/table.hpp"
#include "schemas/limits.hpp"

namespace troupe {
namespace {

void write_to_table(front& node, const std::string& name, const std::string& item, reply& done) {
  write_batch batch;
  batch.add(table_kind_id, name, item);
  done.mark_doubtful();
  node.write(std::move(batch), [done = std::move(done)](const result<std::vector<verdict>>& outcome) mutable {
    if (outcome && outcome->front() == verdict::expired)
      return done(error{error_code::unavailable, "the table's file is being loaded"});
    outcome ? done.acknowledge() : done(outcome.error());
  });
}

void put_rows(front& node, const field& request, reply& done) {
  const auto defs = node.defs();
  const table_definition& target = *named_in(defs->tables, "table", request["table"].id());
  if (target.key.empty())
    refuse("run `troupe apply` once first, so that the cluster knows this table's key column");
  collector rows;
  for (const std::string& key : request["remove"].ids())
    rows.add().put_all(key, std::nullopt);
  for (const field& given : request["rows"].items()) {
    collector cells;
    for (const auto& [column, cell] : given.members()) {
      for (const field& each : cell.one_or_many())
        each.scalar();
      if (column != target.key)
        cells.add().put_all(column, cell.content());
    }
    if (cells.size() > limits::event_bytes)
      given.fail(fmt::format("is larger than {}", format_bytes(limits::event_bytes)));
    rows.add().put_all(given[target.key].id(), raw{cells.as_map()});
  }
  write_to_table(node, request["table"].id(), pack_list(table_item::change, target.digest, raw{rows.as_map()}), done);
}

void get_rows(front& node, const command_request& request, reply& done) {
  const auto defs = node.defs();
  const std::string name = request["table"].id();
  std::vector<std::string> keys = request["keys"].ids();
  std::string question = pack_list(table_verb::look_up, named_in(defs->tables, "table", name)->digest, keys);
  node.ask({table_kind_id, name}, std::move(question),
           reply{[keys = std::move(keys), hidden = request.from.mask, done = std::move(done)](answer found) mutable {
             if (!found)
               return done(std::move(found));
             collector rows;
             auto key = keys.begin();
             for (const value row : value{*found}.item(1).items()) {
               collector cells;
               for_each_cell(value{*found}.item(0), row, [&](std::string_view column, value cell) {
                 if (!std::binary_search(hidden.begin(), hidden.end(), column))
                   cells.add().put_all(column, cell);
               });
               rows.add().put_all(*key++, raw{row.is_nil() ? pack(std::nullopt) : cells.as_map()});
             }
             done(pack_map("rows", raw{rows.as_map()}));
           }});
}

void load_part(front& node, const field& request, reply& done) {
  const std::string name = request["table"].id();
  const value digest = request["digest"].content();
  if (!digest.is_integer() || digest.natural() == 0)
    request["digest"].fail("expected a whole number that is not 0");
  const field part = request["part"];
  if (!part)
    return node.ask({table_kind_id, name}, pack_list(table_verb::is_complete, digest), std::move(done));
  const std::vector<field> pieces = part.items();
  if (pieces.size() != 4 || !pieces[3].content().is_map())
    part.fail("expected [index, count, columns, rows]");
  pieces[0].whole(0, pieces[1].whole(1, 100'000) - 1);
  pieces[2].ids();
  const auto defs = node.defs();
  const auto current = defs->tables.find(name);
  write_to_table(
      node, name,
      pack_list(table_item::part, digest, current == defs->tables.end() ? 0 : current->second->digest, part.content()),
      done);
}

std::vector<std::string> changed_tables(const definitions& before, const definitions& after) {
  std::vector<std::string> names;
  for (const auto& [name, now] : after.tables)
    if (const auto was = before.tables.find(name); was == before.tables.end() || was->second->digest != now->digest)
      names.push_back(name);
  return names;
}

} // namespace

kind table_kind() {
  return {.id = table_kind_id,
          .name = "table",
          .make = [] { return std::unique_ptr<entity>{std::make_unique<table>()}; },
          .commands = {{"table.put", put_rows}, {"table.get", get_rows}, {"table.load", load_part}},
          .affected = changed_tables};
}

} // namespace troupe
