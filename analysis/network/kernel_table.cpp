#include "analysis/network/kernel_table.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "analysis/predict.hpp"
#include "model/errors.hpp"
#include "model/input/number.hpp"
#include "model/input/text.hpp"

namespace tilecast {
namespace {

constexpr std::size_t most_rows = 100'000;

bool names_gpu(const std::string& column) { return column == "hw" || column == "mig"; }
bool is_count(const std::string& column) { return lower_case(column) == "count"; }

Count count_of(const TableRow& row) {
  const auto field = std::ranges::find_if(row.extras.fields(), is_count, &Field::name);
  const std::string text = field == row.extras.fields().end() ? "" : cell_text(field->value);
  try {
    const Count count = trim(text).empty() ? 1 : parse_count(text);
    if (count < 0 || count > max_dimension)
      throw InputError(fmt::format("it takes 0 to {}, and not {}", max_dimension, count));
    return count;
  } catch (const InputError& error) {
    throw InputError(fmt::format("count: {}", error.what()));
  }
}

}  // namespace

std::vector<TableRow> read_kernel_rows(const std::string& path, std::vector<std::string>& warnings) {
  CaseTable table(path);
  const auto counts = std::ranges::find_if(table.columns(), is_count, &Column::name);
  if (std::ranges::count_if(table.columns(), is_count, &Column::name) > 1)
    throw InputError(table.name() + ": column 'count' appears twice; keep one");
  if (counts == table.columns().end())
    warnings.push_back(fmt::format("{} has no count column, so each row counts once", table.name()));
  if (std::ranges::any_of(table.columns(), names_gpu, &Column::name))
    warnings.push_back(
        fmt::format("{}: hw and mig columns are passed over; --hw and --mig name a network's GPU", table.name()));
  std::vector<TableRow> rows;
  while (auto row = table.next()) {
    if (!row->error.empty()) throw InputError(fmt::format("{}: {}", row->where, row->error));
    if (rows.size() == most_rows)
      throw InputError(fmt::format("{} has more than {} rows; give repeated ones a count", table.name(), most_rows));
    std::erase_if(row->cells, [](const Cell& cell) { return names_gpu(cell.name); });
    try {
      if (counts != table.columns().end()) row->extras.set(counts->name, table.plain_count(*row, counts->name));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", row->where, error.what()));
    }
    rows.push_back(std::move(*row));
  }
  std::ranges::move(table.take_warnings(), std::back_inserter(warnings));
  return rows;
}

KernelTable make_kernel_table(std::span<const TableRow> rows, std::span<const Cell> options, const Hardware& hardware) {
  std::vector<Cell> fallbacks(options.begin(), options.end());
  std::erase_if(fallbacks, [](const Cell& cell) { return find_option(cell.name) == nullptr; });
  KernelTable table;
  for (const TableRow& row : rows) {
    try {
      CountedCase counted{cell_text(row.extras["label"]), make_case(row.cells, fallbacks), count_of(row)};
      if (counted.label.empty()) counted.label = name(counted.request.problem.kernel);
      Case quick = counted.request;
      quick.engine = Engine::model;
      predict(quick, hardware);  // some faults show only now, and the message should name the row
      if (counted.count > 0) table.push_back(std::move(counted));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", row.where, error.what()));
    }
  }
  if (table.empty()) throw InputError("the table has no kernel to run");
  return table;
}

}  // namespace tilecast
