#include "analysis/table/case_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "analysis/table/header.hpp"
#include "analysis/table/local_number.hpp"
#include "model/errors.hpp"
#include "model/input/number.hpp"
#include "model/input/text.hpp"
#include "model/suggest.hpp"

namespace tilecast {
namespace {

constexpr std::size_t lines_ahead = 256;
constexpr std::size_t bytes_ahead = std::size_t{4} << 20;
constexpr int max_row_lines = 100;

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

CaseTable::CaseTable(const std::string& path, Kernel kernel) : file_(path), kernel_(kernel) {
  for (std::size_t bytes = 0; ahead_.size() < lines_ahead && bytes < bytes_ahead;) {
    auto line = file_.next_line();
    if (!line) break;
    bytes += line->size() + 1;
    if (!ahead_.empty() || !trim(*line).empty()) ahead_.push_back({file_.line_number(), std::move(*line)});
  }
  skip_title();
  read_header();
  look_ahead();
}

void CaseTable::skip_title() {
  if (ahead_.empty()) throw InputError(name() + " is empty; a case table starts with a header such as kernel,m,n,k");
  std::vector<std::string_view> lines;
  for (std::size_t i = 0; i < std::min(ahead_.size(), max_title_lines); ++i) lines.emplace_back(ahead_[i].text);
  const auto header = find_header(lines);
  if (!header) {
    throw InputError(fmt::format("{}:{}: {} names no option; a case table starts with a header such as kernel,m,n,k",
                                 name(), ahead_.front().number, quote(ahead_.front().text)));
  }
  separator_ = header->separator;
  for (std::size_t i = 0; i < header->index; ++i) {
    const Line title = *next_line();
    if (!looks_like_setting(title.text, separator_)) continue;
    warn_once(
        fmt::format("{}:{}: {} stands above the header, and is not read", name(), title.number, quote(title.text)));
  }
}

void CaseTable::read_header() {
  const Line line = *next_line();
  headings_ = cells_from(line);
  typed_cells_ = headings_.size();
  while (headings_.back().empty()) headings_.pop_back();
  std::vector<std::string> unknown;
  try {
    if (headings_.size() > max_table_columns) {
      throw InputError(fmt::format("there are more than {} columns", max_table_columns));
    }
    for (const std::string& heading : headings_) add_column(heading);
    for (Column& column : columns_) {
      const bool foreign = !has_kernels() && column.is_foreign_to(kernel_);
      if (column.kind != Column::Kind::other && !foreign) continue;
      check_copied(column, has_kernels() ? std::nullopt : std::optional(kernel_));
      if (foreign) column = {.kind = Column::Kind::other, .name = column.heading, .heading = column.heading};
      if (!foreign) unknown.push_back(quote(column.name));
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}:{}: {}", name(), line.number, error.what()));
  }
  if (!unknown.empty()) {
    warn_once(fmt::format("{}: not options, so copied to the output unread: {}", name(), fmt::join(unknown, ", ")));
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
  for (const Line& line : ahead_) {
    const auto cells = split_row(line.text, separator_).value_or(std::vector<std::string>());
    if (cells.empty() || is_passed_over(cells)) continue;
    const Kernel kernel = kernel_of(cells);
    for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
      if (cells[i].empty()) continue;
      if (columns_[i].is_foreign_to(kernel)) {
        copied[i] = true;
      } else if (const auto mark = is_numeric(columns_[i]) ? proven_decimal_mark(cells[i]) : std::nullopt) {
        marks.insert(*mark);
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

void CaseTable::warn_once(const std::string& warning) {
  if (warned_.insert(warning).second) warnings_.push_back(warning);
}

std::vector<std::string> CaseTable::take_warnings() { return std::exchange(warnings_, {}); }

std::optional<CaseTable::Line> CaseTable::next_line() {
  if (ahead_.empty()) {
    auto text = file_.next_line();
    return text ? std::optional(Line{file_.line_number(), std::move(*text)}) : std::nullopt;
  }
  Line line = std::move(ahead_.front());
  ahead_.pop_front();
  return line;
}

/// The cells of the row that starts on this line; quoted text may run on to later lines.
std::vector<std::string> CaseTable::cells_from(Line line) {
  for (int lines = 1; lines <= max_row_lines && line.text.size() <= TextFile::max_line_bytes; ++lines) {
    if (auto cells = split_row(line.text, separator_)) return std::move(*cells);
    const auto more = next_line();
    if (!more) break;
    line.text.append(1, '\n').append(more->text);
  }
  throw InputError("a quote is never closed");
}

std::string CaseTable::number_in(const Column& column, const std::string& cell, const std::string& where) try {
  const bool whole = column.type == OptionType::count;
  // With nothing else to go by, the separator tells: commas between cells go with decimal points, and a point in a
  // measurement is a decimal point anywhere.
  const bool has_comma = cell.find(',') != std::string::npos;
  const bool points_are_usual = separator_ == ',' ? whole || !has_comma : !whole && !has_comma;
  std::string plain = plain_number(cell, !decimal_mark_ && points_are_usual ? '.' : decimal_mark_, whole);
  if (whole && has_comma && plain != cell && plain.find('.') == std::string::npos &&
      !std::exchange(warned_of_groups_, true)) {
    warnings_.push_back(
        fmt::format("{}: read {} as {}; a cell holds one value, never a list", where, quote(cell), plain));
  }
  return plain;
} catch (const InputError& error) {
  throw InputError(column.name + ": " + error.what());
}

std::string CaseTable::plain_count(const TableRow& row, const std::string& column) {
  return number_in({.name = column, .type = OptionType::count}, cell_text(row.extras[column]), row.where);
}

/// Empty rows, comments, rules, and the header again, which tables joined end to end repeat.
bool CaseTable::is_passed_over(const std::vector<std::string>& cells) const {
  if (std::ranges::all_of(cells, [](const std::string& cell) { return cell.empty() || is_rule(cell); })) return true;
  if (opens_comment(cells.front()) &&
      (cells.size() != columns_.size() ||
       (columns_[0].kind == Column::Kind::option && !columns_[0].is_foreign_to(kernel_of(cells)))))
    return true;
  const auto same_name = [](const std::string& heading, const std::string& cell) {
    return heading.empty() == cell.empty() && bare_name(heading) == bare_name(cell);
  };
  return (cells.size() == typed_cells_ || cells.size() == headings_.size()) &&
         std::equal(headings_.begin(), headings_.end(), cells.begin(), same_name);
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
                                                : cells.size() > typed_cells_ && separator_ == ',' && i > 0 &&
                                                      is_numeric(columns_[i - 1]) && is_digit_group(cells[i]);
    if (misplaced) return fault("put quotes round a cell that holds the separator");
  }
  return {};
}

void CaseTable::check_copied(const Column& column, std::optional<Kernel> kernel) {
  if (const auto meant = check_not_mistyped(column, kernel)) {
    warn_once(fmt::format("{}: column {} looks like the option '{}'; rename it to that if it should be read", name(),
                          quote(column.heading), *meant));
  }
  if (column.kind != Column::Kind::option) return;
  warn_once(fmt::format("{}: {} is an option of {} and not of {}, so there it is copied to the output unread", name(),
                        quote(column.heading), tilecast::name(find_option(column.name)->uses.front().kernel),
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
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    try {
      read_cell(row, kernel, columns_[i], cells[i]);
    } catch (const InputError& error) {
      if (row.error.empty()) row.error = error.what();
    }
  }
}

std::optional<TableRow> CaseTable::next() {
  TableRow row{.where = name()};
  try {
    while (auto line = broken_ ? std::nullopt : next_line()) {
      row.where = fmt::format("{}:{}", name(), line->number);
      const std::vector<std::string> cells = cells_from(std::move(*line));
      if (is_passed_over(cells)) continue;
      fill(row, cells);
      return row;
    }
  } catch (const InputError& error) {
    broken_ = true;
    row.error = fmt::format("{}; the rest of the table is unread", error.what());
    return row;
  }
  return std::nullopt;
}

}  // namespace tilecast
