#include "analysis/table/case_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "analysis/table/local_number.hpp"
#include "model/errors.hpp"
#include "model/input/number.hpp"
#include "model/input/text.hpp"

namespace tilecast {
namespace {

constexpr std::size_t lines_ahead = 256;
constexpr std::size_t max_title_lines = 20;
constexpr std::size_t max_columns = 1024;
constexpr int max_row_lines = 100;

/// The trimmed cells of a row, or nothing if the text ends inside quotes.
std::optional<std::vector<std::string>> split_row(std::string_view text, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  bool started = false;  // a quote opens only at the start of a cell; later, as in 5", it is a letter
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"' && quoted && text.substr(i + 1).starts_with('"')) {
      cells.back() += text[i++];
    } else if (letter == '"' && (quoted || !started)) {
      quoted = !quoted;
      started = true;
    } else if (letter == separator && !quoted) {
      cells.emplace_back();
      started = false;
    } else {
      cells.back() += letter;
      started = started || (letter != ' ' && letter != '\t');
    }
  }
  if (quoted) return std::nullopt;
  for (std::string& cell : cells) cell = std::string(trim(cell));
  return cells;
}

/// How many cells of a line look like options. A line with numbers is more likely a row, so it scores 1 at most.
std::size_t header_score(std::string_view line, char separator) {
  auto cells = split_row(line, separator).value_or(std::vector<std::string>());
  cells.resize(std::min(cells.size(), max_columns));
  const std::size_t names = std::ranges::count_if(
      cells, [](const std::string& cell) { return option_of_heading(cell) || mistaken_option(cell); });
  const bool has_numbers =
      std::ranges::any_of(cells, [](const std::string& cell) { return as_number(cell).has_value(); });
  return has_numbers ? std::min<std::size_t>(names, 1) : names;
}

bool is_numeric(const Column& column) { return column.type == OptionType::count || column.type == OptionType::number; }

Value observed_value(const std::string& plain, const std::string& cell) {
  Count count = 0;
  const auto [end, error] = std::from_chars(plain.data(), plain.data() + plain.size(), count);
  if (error == std::errc{} && end == plain.data() + plain.size()) return count;
  const auto number = as_number(plain);
  return number ? Value(*number) : Value(cell);
}

}  // namespace

CaseTable::CaseTable(const std::string& path) : file_(path) {
  while (ahead_.size() < lines_ahead) {
    auto line = file_.next_line();
    if (!line) break;
    if (!ahead_.empty() || !trim(*line).empty()) ahead_.push_back({file_.line_number(), std::move(*line)});
  }
  find_header();
  read_header();
  find_decimal_mark();
}

/// Drops the lines above the header, which is the first to name two options, or failing that, one.
void CaseTable::find_header() {
  if (ahead_.empty()) throw InputError(name() + " is empty; a case table starts with a header such as kernel,m,n,k");
  for (const std::size_t needed : {2, 1}) {
    for (std::size_t i = 0; i < std::min(ahead_.size(), max_title_lines); ++i) {
      const auto score = [&](char separator) { return header_score(ahead_[i].text, separator); };
      separator_ = std::ranges::max({',', ';', '\t', '|'}, {}, score);
      if (score(separator_) < needed) continue;
      ahead_.erase(ahead_.begin(), ahead_.begin() + i);
      return;
    }
  }
  throw InputError(fmt::format("{}:{}: {} names no option; a case table starts with a header such as kernel,m,n,k",
                               name(), ahead_.front().number, quote(ahead_.front().text)));
}

void CaseTable::read_header() {
  const Line line = *next_line();
  headings_ = *split_row(line.text, separator_);
  while (headings_.back().empty()) headings_.pop_back();
  std::vector<std::string> unknown;
  try {
    if (headings_.size() > max_columns) throw InputError(fmt::format("there are more than {} columns", max_columns));
    for (const std::string& heading : headings_) {
      Column column = read_heading(heading);
      if (column.kind != Column::Kind::unnamed && std::ranges::count(columns_, column.name, &Column::name) > 0) {
        throw InputError(fmt::format("column {} appears twice; keep one", quote(column.name)));
      }
      if (column.kind == Column::Kind::other) unknown.push_back(quote(column.name));
      columns_.push_back(std::move(column));
    }
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}:{}: {}", name(), line.number, error.what()));
  }
  if (!unknown.empty()) {
    warnings_.push_back(
        fmt::format("{}: not options, so copied to the output unread: {}", name(), fmt::join(unknown, ", ")));
  }
}

void CaseTable::find_decimal_mark() {
  bool points = false;
  bool commas = false;
  for (const Line& line : ahead_) {
    const auto cells = split_row(line.text, separator_).value_or(std::vector<std::string>());
    for (std::size_t i = 0; i < std::min(cells.size(), columns_.size()); ++i) {
      const auto mark = is_numeric(columns_[i]) ? proven_decimal_mark(cells[i]) : std::nullopt;
      if (mark) (*mark == '.' ? points : commas) = true;
    }
  }
  if (points != commas) decimal_mark_ = points ? '.' : ',';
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
  for (int lines = 1; lines <= max_row_lines; ++lines) {
    if (auto cells = split_row(line.text, separator_)) return std::move(*cells);
    const auto more = next_line();
    if (!more) break;
    line.text.append(1, '\n').append(more->text);
  }
  throw InputError("a quote is never closed");
}

std::string CaseTable::number_in(const Column& column, const std::string& cell, const std::string& where) {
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
}

void CaseTable::fill(TableRow& row, const std::vector<std::string>& cells) {
  const bool spills = cells.size() > columns_.size() && std::any_of(cells.begin() + columns_.size(), cells.end(),
                                                                    [](const auto& cell) { return !cell.empty(); });
  if (spills || cells.size() < columns_.size()) {
    row.error =
        fmt::format("the row has {} cells and the header {}; {}", cells.size(), columns_.size(),
                    spills ? "put quotes round a cell that holds the separator" : "keep the separators of empty cells");
    return;
  }
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = columns_[i];
    std::string text = cells[i];
    try {
      if (is_numeric(column)) text = number_in(column, text, row.where);
    } catch (const InputError& error) {
      if (row.error.empty()) row.error = column.name + ": " + error.what();
    }
    if (column.kind == Column::Kind::option && !text.empty()) {
      row.cells.push_back({column.name, std::move(text)});
    } else if (column.kind == Column::Kind::observed) {
      row.extras.set(column.name, text.empty() ? Value() : observed_value(text, cells[i]));
    } else if (column.kind == Column::Kind::label || column.kind == Column::Kind::other) {
      row.extras.set(column.name, std::move(text));
    }
  }
}

std::optional<TableRow> CaseTable::next() {
  TableRow row{.where = name()};
  try {
    while (auto line = broken_ ? std::nullopt : next_line()) {
      row.where = fmt::format("{}:{}", name(), line->number);
      const std::vector<std::string> cells = cells_from(std::move(*line));
      const bool blank = std::ranges::all_of(cells, &std::string::empty);
      const bool comment = cells.front().starts_with('#') &&
                           (cells.size() != columns_.size() || columns_[0].kind == Column::Kind::option);
      if (blank || comment || cells == headings_) continue;  // tables joined end to end repeat their header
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
