#include "analysis/table/case_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "analysis/table/cells.hpp"
#include "analysis/table/header.hpp"
#include "analysis/table/headings.hpp"
#include "analysis/table/local_number.hpp"
#include "analysis/table/times.hpp"
#include "analysis/table/title.hpp"
#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "base/names.hpp"
#include "base/records/result.hpp"
#include "base/suggest.hpp"
#include "ops/options/estimates.hpp"

namespace tilecast {
namespace {

constexpr std::string_view measured_time = field_name(&Result::measured_us);

bool is_numeric(const Column& column) { return column.type == OptionType::count || column.type == OptionType::number; }

/// `measured_us`, or else the only column of measured times in another unit.
const Column* find_time_column(std::span<const Column> columns) {
  const auto is_time = [](const Column& column) {
    return column.kind == Column::Kind::observed && unit_of_measured_time(column.name);
  };
  auto found = std::ranges::find(columns, measured_time, &Column::name);
  if (found == columns.end() && std::ranges::count_if(columns, is_time) == 1)
    found = std::ranges::find_if(columns, is_time);
  return found == columns.end() ? nullptr : &*found;
}

}  // namespace

CaseTable::CaseTable(const std::string& path, Kernel kernel, std::span<const Cell> given)
    : rows_(path), numbers_(rows_.separator(), warnings_), kernel_(kernel) {
  read_title(given);
  std::vector<Cell> known = title_settings_;
  known.insert(known.end(), given.begin(), given.end());
  read_header(known);
  look_ahead();
}

void CaseTable::read_title(std::span<const Cell> given) {
  for (const auto& [number, text] : rows_.title()) {
    try {
      for (Cell& setting : settings_in_title(text, rows_.separator(), kernel_)) {
        if (sets_option(given, setting.name, kernel_) || std::ranges::count(title_settings_, setting) > 0) continue;
        if (std::ranges::count(title_settings_, setting.name, &Cell::name) > 0)
          throw InputError(setting.name + " is given twice above the header; keep one, or put # before the line");
        if (setting.name == "kernel") kernel_ = parse_kernel(setting.text);
        warnings_.add(fmt::format("{}:{}: took {} above the header as the {} of rows that give none", name(), number,
                                  quote(setting.text), setting.name));
        title_settings_.push_back(std::move(setting));
      }
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}:{}: {}", name(), number, error.what()));
    }
  }
}

void CaseTable::read_header(std::span<const Cell> given) {
  headings_ = rows_.next(warnings_).value().cells;
  // NumPy writes a header as a comment.
  if (std::string& first = headings_.front(); first.starts_with('#') && option_of_heading(first.substr(1)))
    first = std::string(trim(first.substr(1)));
  typed_cells_ = headings_.size();
  while (headings_.back().empty()) headings_.pop_back();
  try {
    if (headings_.size() > max_table_columns)
      throw InputError(fmt::format("there are more than {} columns", max_table_columns));
    dialect_ = nvbench_dialect(headings_, given);
    if (!dialect_) dialect_ = cutlass_profiler_dialect(headings_);
    if (dialect_) {
      their_headings_ = std::exchange(headings_, dialect_->headings);
      typed_cells_ = headings_.size();
    }
    columns_ = read_headings(headings_, kernel_, name(), warnings_);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", rows_.where(), error.what()));
  }
  if (const auto found = std::ranges::find(columns_, "kernel", &Column::name); found != columns_.end())
    kernel_column_ = found - columns_.begin();
  time_column_ = find_time_column(columns_);
}

/// In our columns, and with `NA` and its like made empty wherever they are not the user's own text.
RawRow CaseTable::prepared(RawRow row) const {
  if (dialect_) row = restated(std::move(row), their_headings_, *dialect_);
  for (std::size_t i = 0; i < std::min(row.cells.size(), columns_.size()); ++i) {
    const bool is_text = columns_[i].kind == Column::Kind::label || columns_[i].kind == Column::Kind::other;
    if (!is_text && is_missing(row.cells[i])) row.cells[i].clear();
  }
  return row;
}

/// Finds the decimal mark, and the columns that pass through.
void CaseTable::look_ahead() {
  std::vector<bool> copied(columns_.size());
  for (RawRow& raw : rows_.preview()) {
    const RawRow row = prepared(std::move(raw));
    if (is_passed_over(row)) continue;
    const std::vector<std::string>& cells = row.cells;
    const Kernel kernel = kernel_of(cells);
    for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
      if (cells[i].empty()) continue;
      if (columns_[i].is_foreign_to(kernel)) {
        copied[i] = true;
      } else if (is_numeric(columns_[i])) {
        numbers_.learn_from(columns_[i], cells[i]);
      }
    }
  }
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    using enum Column::Kind;
    const Column& column = columns_[i];
    if (copied[i]) extra_columns_.push_back(column.heading);
    if (column.kind == label || column.kind == observed || column.kind == other) extra_columns_.push_back(column.name);
    if (&column == time_column_ && column.name != measured_time) extra_columns_.emplace_back(measured_time);
  }
}

std::string CaseTable::plain_count(const TableRow& row, const std::string& column) {
  const std::string cell = cell_text(row.extras[column]);
  return is_missing(cell) ? "" : numbers_.plain({.name = column, .type = OptionType::count}, cell, row.where);
}

/// Empty rows, comments, Markdown's rules and fences, and the header again, which tables joined end to end repeat.
bool CaseTable::is_filler(const std::vector<std::string>& cells) const {
  if (is_void_row(cells)) return true;
  if (opens_comment(cells.front()) &&
      (cells.size() != columns_.size() || is_void_row(std::span(cells).subspan(1)) ||
       (columns_[0].kind == Column::Kind::option && !columns_[0].is_foreign_to(kernel_of(cells)))))
    return true;
  const auto same_name = [](const std::string& heading, const std::string& cell) {
    return heading.empty() == cell.empty() && bare_name(heading) == bare_name(cell);
  };
  return (cells.size() == typed_cells_ || cells.size() == headings_.size()) &&
         std::equal(headings_.begin(), headings_.end(), cells.begin(), same_name);
}

bool CaseTable::gives_no_option(const std::vector<std::string>& cells) const {
  for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
    if (columns_[i].kind == Column::Kind::option && !cells[i].empty() && !columns_[i].is_foreign_to(kernel_))
      return false;
  }
  return true;
}

/// Also what is most likely a comment or a total, but could be a case with an odd label.
bool CaseTable::is_passed_over(const RawRow& row) const {
  const auto first = std::ranges::find_if_not(row.cells, &std::string::empty);
  const auto place = static_cast<std::size_t>(first - row.cells.begin());
  if (!row.error.empty()) return false;
  return is_filler(row.cells) || (row.commented_out && opens_comment(row.cells.front())) ||
         (place < columns_.size() && columns_[place].kind == Column::Kind::option && says_total(*first)) ||
         (gives_no_option(row.cells) && std::ranges::any_of(row.cells, names_a_summary));
}

/// A name that is no kernel's is reported when the row's case is made.
Kernel CaseTable::kernel_of(const std::vector<std::string>& cells) const {
  if (!has_kernels() || *kernel_column_ >= cells.size() || cells[*kernel_column_].empty()) return kernel_;
  try {
    return parse_kernel(cells[*kernel_column_]);
  } catch (const InputError&) {
    return kernel_;
  }
}

std::string CaseTable::fault_of_shape(const std::vector<std::string>& cells) const {
  const auto fault = [&](std::string_view remedy) {
    return fmt::format("the row has {} cells and the header {}; {}", cells.size(), columns_.size(), remedy);
  };
  if (cells.size() < columns_.size()) return fault("keep the separators of empty cells");
  // An unquoted 4,096 moves every later cell along, which empty cells at the end of the row would hide.
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const bool misplaced = i >= columns_.size() ? !cells[i].empty()
                                                : cells.size() > typed_cells_ && rows_.separator() == ',' && i > 0 &&
                                                      is_numeric(columns_[i - 1]) && is_digit_group(cells[i]);
    if (misplaced) return fault("put quotes round a cell that holds the separator");
  }
  return {};
}

/// For a row of the right shape that may yet not be what its author meant.
void CaseTable::warn_of_doubts(const TableRow& row, const std::vector<std::string>& cells) {
  const auto warn = [&](std::string_view kind, const std::string& doubt) {
    warnings_.add_first(kind, row.where + ": " + doubt);
  };
  for (std::size_t i = 1; i < cells.size(); ++i) {
    if (i >= columns_.size() || cells[i].empty()) continue;
    if (columns_[i].kind == Column::Kind::unnamed)
      warn("unnamed", quote(cells[i]) + " has no heading, and is not read");
    if (rows_.separator() == ',' && is_numeric(columns_[i - 1]) && !cells[i - 1].empty() && is_digit_group(cells[i])) {
      warn("group",
           fmt::format("read {},{} as two cells; if it is one number, put quotes round it", cells[i - 1], cells[i]));
    }
  }
}

void CaseTable::read_cell(TableRow& row, Kernel kernel, const Column& column, const std::string& cell) {
  using enum Column::Kind;
  if (column.kind == label || column.kind == other) {
    row.extras.set(column.name, cell);
    if (!cell.empty() && !column.resembles.empty()) check_copied(column, kernel, name(), warnings_);
  } else if (column.kind == observed) {
    row.extras.set(column.name, cell.empty() ? Value() : Value(cell));
    if (column.name != measured_time) row.extras.set(column.name, numbers_.observed(column, cell, row.where));
    if (&column == time_column_) row.extras.set(measured_time, numbers_.time_us(column, cell, row.where));
  } else if (column.kind != option || cell.empty()) {
    return;
  } else if (column.is_foreign_to(kernel)) {
    row.extras.set(std::ranges::count(extra_columns_, column.heading) > 0 ? column.heading : column.name, cell);
    check_copied(column, kernel, name(), warnings_);
  } else {
    if (find_named(row.cells, column.name, &Cell::name) != row.cells.end())
      throw InputError(column.name + " is given twice; keep one");
    Cell& added = row.cells.emplace_back();
    added.name = column.name;
    added.text = with_plain_spaces(cell);
    if (is_numeric(column) && !all_digits(cell)) added.text = numbers_.plain(column, cell, row.where);
    if (column.type == OptionType::flag && cell.find_first_not_of("01,") == std::string::npos)
      std::ranges::replace(added.text, ',', '.');  // pandas saves a switch with gaps as 1,0
  }
}

/// Of a row that is an earlier answer. Its estimates would otherwise lock the clock and pin the registers.
void CaseTable::drop_estimates(TableRow& row, const std::vector<std::string>& cells) {
  const auto result = [&](std::string_view field) -> std::string_view {
    const auto column = find_named(columns_, field, &Column::name);
    return column == columns_.end() ? std::string_view() : cells[column - columns_.begin()];
  };
  if (!result(estimates_field).empty()) return drop_listed_estimates(row.cells, result(estimates_field));
  if (result(field_name(&Result::hw_product)).empty() || result(field_name(&Result::time_us)).empty() ||
      !drop_possible_estimates(row.cells))
    return;
  warnings_.add_first("estimates",
                      fmt::format("{}: an answer without {} has its clock_mhz and registers estimated again; to keep "
                                  "them, remove the column time_us",
                                  row.where, estimates_field));
}

void CaseTable::fill(TableRow& row, const RawRow& raw) {
  const std::vector<std::string>& cells = raw.cells;
  const Kernel kernel = kernel_of(cells);
  std::size_t names = 0;
  for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
    if (columns_[i].kind == Column::Kind::option && option_of_heading(cells[i]) && !columns_[i].is_foreign_to(kernel))
      ++names;
  }
  if (names >= 2) throw InputError("this is another header; give each table a file of its own");

  row.error = fault_of_shape(cells);
  if (!row.error.empty()) return;
  row.error = raw.error;
  warn_of_doubts(row, cells);
  row.cells.reserve(columns_.size());
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    try {
      read_cell(row, kernel, columns_[i], cells[i]);
    } catch (const InputError& error) {
      if (row.error.empty()) row.error = error.what();
    }
  }
  if (row.error.empty() && row.cells.empty())
    row.error = "the row gives no option; if it is a heading, put # before it";
  drop_estimates(row, cells);
  const std::size_t own = row.cells.size();
  for (const Cell& setting : title_settings_) {
    if (is_option_of(setting.name, kernel) && !sets_option(std::span(row.cells).first(own), setting.name, kernel))
      row.cells.push_back(setting);
  }
}

/// The cell that calls the row a summary, if any: the first that is filled in, or the label wherever that stands.
std::string CaseTable::summary_name(const std::vector<std::string>& cells) const {
  const auto first = std::ranges::find_if_not(cells, &std::string::empty);
  if (first != cells.end() && names_a_summary(*first)) return *first;
  const bool has_labels = std::ranges::count(columns_, Column::Kind::label, &Column::kind) > 0;
  for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
    if (columns_[i].kind == (has_labels ? Column::Kind::label : Column::Kind::other) && names_a_summary(cells[i]))
      return cells[i];
  }
  return {};
}

/// Whether the row is the total of those above it. If not, it counts towards theirs.
bool CaseTable::adds_up(const TableRow& row, const std::vector<std::string>& cells) {
  const std::string name = summary_name(cells);
  if (says_total(name)) {
    if (sums_.has_sum(row.cells)) return true;
    warnings_.add_first("no sum",
                        row.where + ": the row is named as a total but holds no column's sum, so it is a case");
  } else if (names_a_summary(name) && (sums_.has_sum(row.cells) || sums_.has_mean(row.cells))) {
    warnings_.add_first(
        "summary",
        fmt::format("{}: {} is read as a case; if it sums up the rows above, put # before it", row.where, quote(name)));
  } else {
    sums_.add(row.cells);
  }
  return false;
}

std::optional<TableRow> CaseTable::next() {
  try {
    while (auto typed = broken_ ? std::nullopt : rows_.next(warnings_)) {
      const RawRow raw = prepared(std::move(*typed));
      if (!is_passed_over(raw)) {
        TableRow row{.where = rows_.where()};
        fill(row, raw);
        if (!adds_up(row, raw.cells)) return row;
      }
      if (is_filler(raw.cells)) continue;
      const char* kind = raw.commented_out
                             ? "a comment, as any other that starts with #; put a label of that kind in quotes"
                             : "a total, as any other like it";
      warnings_.add_first(kind, fmt::format("{}: the row is left out as {}", rows_.where(), kind));
    }
  } catch (const InputError& error) {
    broken_ = true;
    return TableRow{.where = rows_.where(), .error = fmt::format("{}; the rest of the table is unread", error.what())};
  }
  return std::nullopt;
}

}  // namespace tilecast
