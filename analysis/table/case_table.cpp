#include "analysis/table/case_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>
#include <utility>

#include "analysis/table/header.hpp"
#include "analysis/table/local_number.hpp"
#include "model/errors.hpp"
#include "model/input/number.hpp"
#include "model/input/text.hpp"
#include "model/suggest.hpp"

namespace tilecast {
namespace {

/// What `--explain` and `--measured` said of an earlier answer. In any other table these are names of the user's own.
constexpr std::array<std::string_view, 5> explanation_columns{"explanation", "best_fix", "best_fix_gain_pct", "verdict",
                                                              "verdict_reason"};

bool is_numeric(const Column& column) { return column.type == OptionType::count || column.type == OptionType::number; }

Value observed_value(const std::string& plain, const std::string& cell) {
  Count count = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), count);
  if (error == std::errc{} && end == plain.data() + plain.size()) return count;
  const auto number = as_number(plain);
  return number ? Value(*number) : Value(cell);
}

/// A Markdown table has one under its header.
bool is_rule(std::string_view cell) {
  return cell.find("--") != std::string_view::npos && cell.find_first_not_of("-:") == std::string_view::npos;
}

}  // namespace

CaseTable::CaseTable(const std::string& path, Kernel kernel) : rows_(path, warnings_), kernel_(kernel) {
  read_header();
  look_ahead();
}

void CaseTable::read_header() {
  headings_ = rows_.next(warnings_).value().cells;
  // NumPy writes a header as a comment.
  if (std::string& first = headings_.front(); first.starts_with('#') && option_of_heading(first.substr(1)))
    first = std::string(trim(first.substr(1)));
  typed_cells_ = headings_.size();
  while (headings_.back().empty()) headings_.pop_back();
  std::vector<std::string> unknown;
  std::vector<std::string> mistyped;
  try {
    if (headings_.size() > max_table_columns) {
      throw InputError(fmt::format("there are more than {} columns", max_table_columns));
    }
    for (const std::string& heading : headings_) add_column(heading);
    const bool is_earlier_output = std::ranges::count(columns_, "hw_product", &Column::name) > 0;
    for (Column& column : columns_) {
      if (is_earlier_output && std::ranges::count(explanation_columns, column.name) > 0)
        column.kind = Column::Kind::result;
      const bool foreign = !has_kernels() && column.is_foreign_to(kernel_);
      if (column.kind != Column::Kind::other && !foreign) continue;
      try {
        check_copied(column, has_kernels() ? std::nullopt : std::optional(kernel_));
      } catch (const InputError& error) {
        mistyped.emplace_back(error.what());
      }
      if (foreign) column = {.kind = Column::Kind::other, .name = column.heading, .heading = column.heading};
      if (!foreign) unknown.push_back(quote(column.name));
    }
    if (!mistyped.empty()) throw InputError(fmt::format("{}", fmt::join(mistyped, ". And ")));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", rows_.where(), error.what()));
  }
  if (!unknown.empty()) {
    warnings_.add(fmt::format("{}: not options, so copied to the output unread: {}", name(), fmt::join(unknown, ", ")));
  }
}

void CaseTable::add_column(const std::string& heading) {
  Column column = read_heading(heading);
  // Output can have both the option `rows` and a copied `Rows`, and must read back.
  const bool may_be_copied = column.is_foreign_to(Kernel::gemm) || column.is_foreign_to(Kernel::flash_attn);
  const auto key = may_be_copied ? &Column::heading : &Column::name;
  if (column.kind != Column::Kind::unnamed && std::ranges::count(columns_, column.*key, key) > 0) {
    throw InputError(fmt::format("column {} appears twice; keep one", quote(column.name)));
  }
  if (column.name == "kernel") kernel_column_ = columns_.size();
  columns_.push_back(std::move(column));
}

/// Finds the decimal mark, and the columns that pass through.
void CaseTable::look_ahead() {
  std::set<char> marks;
  std::vector<bool> copied(columns_.size());
  for (const RawRow& row : rows_.preview()) {
    if (is_passed_over(row)) continue;
    const std::vector<std::string>& cells = row.cells;
    const Kernel kernel = kernel_of(cells);
    for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
      if (cells[i].empty()) continue;
      if (columns_[i].is_foreign_to(kernel)) {
        copied[i] = true;
      } else if (is_numeric(columns_[i])) {
        // Between commas, a size of 4.096 is more likely a slip than a sign of decimal commas.
        const bool whole = columns_[i].type == OptionType::count && rows_.separator() != ',';
        if (const auto mark = proven_decimal_mark(cells[i], whole)) marks.insert(*mark);
      }
    }
  }
  if (marks.size() == 1) decimal_mark_ = *marks.begin();
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    using enum Column::Kind;
    const Column& column = columns_[i];
    if (copied[i]) extra_columns_.push_back(column.heading);
    if (column.kind == label || column.kind == observed || column.kind == other) extra_columns_.push_back(column.name);
  }
}

std::string CaseTable::number_in(const Column& column, const std::string& cell, const std::string& where) try {
  const bool whole = column.type == OptionType::count;
  // With nothing else to go by, the separator tells: commas between cells go with decimal points, and a point in a
  // measurement is a decimal point anywhere.
  const bool has_comma = cell.find(',') != std::string::npos;
  const bool points_are_usual = rows_.separator() == ',' ? whole || !has_comma : !whole && !has_comma;
  std::string plain = plain_number(cell, !decimal_mark_ && points_are_usual ? '.' : decimal_mark_, whole);
  if (whole && has_comma && plain != cell && plain.find('.') == std::string::npos) {
    warnings_.add_first(
        "list", fmt::format("{}: read {} as {}; a cell holds one value, never a list", where, quote(cell), plain));
  } else if (!decimal_mark_ && points_are_usual && rows_.separator() == ';' &&
             plain_number(cell, ',', whole) != plain) {
    warnings_.add_first(
        "point",
        fmt::format("{}: took the point in {} for a decimal point, though it may mark thousands", where, quote(cell)));
  }
  return plain;
} catch (const InputError& error) {
  throw InputError(column.name + ": " + error.what());
}

std::string CaseTable::plain_count(const TableRow& row, const std::string& column) {
  return number_in({.name = column, .type = OptionType::count}, cell_text(row.extras[column]), row.where);
}

/// Empty rows, comments, Markdown's rules and fences, and the header again, which tables joined end to end repeat.
bool CaseTable::is_filler(const std::vector<std::string>& cells) const {
  const auto is_void = [](const std::string& cell) { return cell.empty() || is_rule(cell); };
  if (std::ranges::all_of(cells, is_void) || (cells.size() == 1 && cells.front() == "```")) return true;
  if (opens_comment(cells.front()) &&
      (cells.size() != columns_.size() || std::all_of(cells.begin() + 1, cells.end(), is_void) ||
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
    if (columns_[i].kind == Column::Kind::option && !cells[i].empty()) return false;
  }
  return true;
}

/// Also what is most likely a comment or a total, but could be a case with an odd label.
bool CaseTable::is_passed_over(const RawRow& row) const {
  const auto first = std::ranges::find_if_not(row.cells, &std::string::empty);
  const auto place = static_cast<std::size_t>(first - row.cells.begin());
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
  if (gives_no_option(cells))
    warn("bare", "the row gives no option, so it is the default case; if it is a heading, put # before it");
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

void CaseTable::check_copied(const Column& column, std::optional<Kernel> kernel) {
  if (const auto meant = check_not_mistyped(column, kernel)) {
    warnings_.add(fmt::format("{}: column {} looks like the option '{}'; rename it to that if it should be read",
                              name(), quote(column.heading), *meant));
  }
  if (column.kind != Column::Kind::option) return;
  warnings_.add(fmt::format("{}: {} is an option of {} and not of {}, so there it is copied to the output unread",
                            name(), quote(column.heading),
                            tilecast::name(find_option(column.name)->uses.front().kernel),
                            tilecast::name(kernel.value_or(kernel_))));
}

void CaseTable::read_cell(TableRow& row, Kernel kernel, const Column& column, const std::string& cell) {
  using enum Column::Kind;
  if (column.kind == label || column.kind == other) {
    row.extras.set(column.name, cell);
    if (!cell.empty() && !column.resembles.empty()) check_copied(column, kernel);
  } else if (column.kind == observed) {
    row.extras.set(column.name, cell.empty() ? Value() : Value(cell));
    if (!cell.empty()) row.extras.set(column.name, observed_value(number_in(column, cell, row.where), cell));
  } else if (column.kind != option || cell.empty()) {
    return;
  } else if (column.is_foreign_to(kernel)) {
    row.extras.set(std::ranges::count(extra_columns_, column.heading) > 0 ? column.heading : column.name, cell);
    check_copied(column, kernel);
  } else {
    if (std::ranges::count(row.cells, column.name, &Cell::name) > 0) {
      throw InputError(column.name + " is given twice; keep one");
    }
    row.cells.push_back({column.name, cell});
    if (is_numeric(column)) row.cells.back().text = number_in(column, cell, row.where);
  }
}

void CaseTable::fill(TableRow& row, const std::vector<std::string>& cells) {
  const Kernel kernel = kernel_of(cells);
  std::size_t names = 0;
  for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
    if (columns_[i].kind == Column::Kind::option && option_of_heading(cells[i]) && !columns_[i].is_foreign_to(kernel))
      ++names;
  }
  if (names >= 2) throw InputError("this is another header; give each table a file of its own");

  row.error = fault_of_shape(cells);
  if (!row.error.empty()) return;
  warn_of_doubts(row, cells);
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    try {
      read_cell(row, kernel, columns_[i], cells[i]);
    } catch (const InputError& error) {
      if (row.error.empty()) row.error = error.what();
    }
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
    while (const auto raw = broken_ ? std::nullopt : rows_.next(warnings_)) {
      if (!is_passed_over(*raw)) {
        TableRow row{.where = rows_.where()};
        fill(row, raw->cells);
        if (!adds_up(row, raw->cells)) return row;
      }
      if (is_filler(raw->cells)) continue;
      const char* kind = raw->commented_out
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
