#include "actors/gateway/table_loader.hpp"

#include "actors/gateway/cells.hpp"
#include "actors/gateway/csv_reader.hpp"
#include "schemas/text.hpp"

namespace troupe {
namespace {

std::string pack_cells(const csv_reader& reader, const csv_row& row, std::size_t key_column) {
  if (!row.problem.empty())
    refuse("{}", row.problem);
  if (row.cells[key_column].empty())
    refuse("the key {} is blank", in_quotes(reader.columns()[key_column]));
  packer cells;
  cells.list(row.cells.size() - 1);
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    if (column == key_column)
      continue;
    if (row.cells[column].empty())
      cells.put(std::nullopt);
    else
      reader.put_typed(cells, reader.columns()[column], row.cells[column], false);
  }
  return cells.take();
}

std::string read_table(csv_reader& reader, std::size_t key_column, const std::vector<std::string>& attrs) {
  // In order of key, so that a file whose rows were sorted is the same table.
  std::map<std::string, std::string> rows;
  std::size_t bytes = 0;
  while (const auto row = reader.next()) {
    try {
      const std::string cells = pack_cells(reader, *row, key_column);
      const auto entry = rows.emplace(cell_id(row->cells[key_column]), cells).first;
      if (entry->second != cells)
        refuse("the key {} has another, different row", in_quotes(entry->first));
      if (bytes += entry->first.size() + cells.size(); bytes > limits::table_bytes)
        refuse("the table is larger than {}", format_bytes(limits::table_bytes));
    } catch (const refusal& problem) {
      refuse("line {}: {}", row->line, problem.what());
    }
  }
  std::vector<std::string> columns = reader.columns();
  for (const std::string& name : attrs)
    if (const auto column = reader.column_named(name);
        column && std::find(attrs.begin(), attrs.end(), columns[*column]) == attrs.end())
      columns[*column] = name;
  columns.erase(columns.begin() + static_cast<std::ptrdiff_t>(key_column));
  packer out;
  out.map(2).put_all("columns", columns, "rows").map(rows.size());
  for (const auto& [key, cells] : rows)
    out.put_all(key, raw{cells});
  return out.take();
}

template <class Reader>
auto read_delimited(const std::filesystem::path& file, const std::string& key, const csv_dialect& dialect,
                    Reader read) {
  try {
    const auto bytes = decoded(open_file(file), dialect.encoding);
    line_reader lines{*bytes};
    csv_reader reader{lines, dialect, {{key}}};
    return read(reader);
  } catch (const refusal& problem) {
    refuse("{}: {}", printable(file.string()), problem.what());
  }
}

} // namespace

std::string load_table(const std::filesystem::path& file, const std::string& key, const csv_dialect& dialect,
                       const std::vector<std::string>& attrs) {
  return read_delimited(file, key, dialect, [&](csv_reader& reader) {
    return read_table(reader, reader.column_named(key).value_or(0), attrs);
  });
}

std::vector<sheet_row> load_sheet(const std::filesystem::path& file, const std::string& key,
                                  const csv_dialect& dialect) {
  return read_delimited(file, key, dialect, [](csv_reader& reader) {
    std::vector<sheet_row> rows;
    while (const auto row = reader.next()) {
      if (!row->problem.empty())
        refuse("line {}: {}", row->line, row->problem);
      if (rows.size() == limits::terminals)
        refuse("has more than {} rows", limits::terminals);
      sheet_row& made = rows.emplace_back(sheet_row{row->line, {}});
      for (std::size_t column = 0; column < row->cells.size(); ++column)
        if (!row->cells[column].empty())
          made.cells[reader.columns()[column]] = row->cells[column];
    }
    return rows;
  });
}

} // namespace troupe
