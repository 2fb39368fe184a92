#include "analysis/table/header.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "analysis/table/columns.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "base/input/text_file.hpp"

namespace tilecast {
namespace {

/// How far a line looks like a header.
struct Likeness {
  /// The cells that look like headings; 0 if none is like an option, and 1 at most beside numbers.
  std::size_t score = 0;
  bool sure = false;  ///< it starts with a heading, and names two options exactly
  bool only_headings = false;
};

Likeness likeness_of(std::vector<std::string> cells) {
  cells.resize(std::min(cells.size(), max_table_columns));
  std::erase(cells, "");
  std::size_t named = 0;
  std::size_t resembled = 0;
  std::size_t others = 0;
  bool starts_well = false;
  bool has_numbers = false;
  for (const std::string& cell : cells) {
    const Column column = read_heading(cell);
    if (column.kind == Column::Kind::option) {
      ++named;
    } else if (column.kind == Column::Kind::label || column.kind == Column::Kind::observed) {
      ++others;
    } else if (!column.resembles.empty()) {
      ++resembled;
    }
    if (&cell == cells.data()) starts_well = named + others > 0;
    has_numbers = has_numbers || as_number(cell).has_value();
  }
  if (named + resembled == 0) return {};
  if (has_numbers) return {.score = 1};
  return {named + resembled + others, starts_well && named >= 2, named + others == cells.size()};
}

/// The cells of the row that starts on the first line, and how many lines it takes: a heading may be wrapped in its
/// cell.
std::pair<std::vector<std::string>, std::size_t> first_row(std::span<const std::string_view> lines, char separator) {
  std::string text;
  for (std::size_t used = 0; used < lines.size() && text.size() <= TextFile::max_line_bytes; text += '\n') {
    text += lines[used++];
    if (auto cells = split_row(text, separator)) return {std::move(*cells), used};
  }
  return {};
}

/// Of the first line that is neither empty nor a comment.
std::size_t words_in_first_row(std::span<const std::string_view> lines) {
  const auto row = std::ranges::find_if(
      lines, [](std::string_view line) { return !trim(line).empty() && !opens_comment(trim(line)); });
  return first_row({row, lines.end()}, ' ').first.size();
}

struct Reading {
  Likeness likeness;
  char separator = ',';
  std::size_t lines = 1;
};

/// Of the first line as a header. Spaces also stand inside headings and titles, so they separate only if every word is
/// a heading and the next row has as many.
Reading best_reading(std::span<const std::string_view> lines) {
  Reading best;
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    const auto [cells, used] = first_row(lines, separator);
    const Likeness likeness = likeness_of(cells);
    if (likeness.score <= best.likeness.score) continue;
    if (separator == ' ' && (!likeness.only_headings || words_in_first_row(lines.subspan(used)) != cells.size()))
      continue;
    best = {likeness, separator, used};
  }
  return best;
}

}  // namespace

std::optional<std::vector<std::string>> split_row(std::string_view text, char separator) {
  if (separator == ' ') text = trim(text);
  std::vector<std::string> cells;
  cells.reserve(std::ranges::count(text, separator) + 1);
  cells.emplace_back();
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
      if (separator != ' ' || started) cells.emplace_back();  // a run of spaces is one separator
      started = false;
    } else {
      cells.back() += letter;
      started = started || (letter != ' ' && letter != '\t');
    }
  }
  if (quoted) return std::nullopt;
  for (std::string& cell : cells) {
    if (const std::string_view trimmed = trim(cell); trimmed.size() < cell.size()) cell = std::string(trimmed);
  }
  return cells;
}

std::optional<HeaderPlace> find_header(std::span<const std::string_view> lines) {
  std::optional<HeaderPlace> best;
  std::size_t best_score = 0;
  bool best_is_comment = false;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const bool is_comment = opens_comment(trim(lines[i]));
    const bool has_header = best_score >= 2;
    if (lines[i].find_first_not_of(" ,;\t|") == std::string_view::npos) continue;
    const Reading reading = best_reading(lines.subspan(i));
    const bool gives_way = is_comment && has_header && !best_is_comment &&
                           !trim(lines[i]).starts_with(std::string{'#', reading.separator});
    if (!gives_way && (reading.likeness.score > best_score || reading.likeness.sure)) {
      best = {i, reading.separator};
      best_score = reading.likeness.score;
      best_is_comment = is_comment;
      i += reading.lines - 1;
    } else if (has_header && !is_comment) {
      break;
    }
  }
  return best;
}

bool starts_as_json(std::string_view start) {
  start = trim(start);
  if (!start.starts_with('{') && !start.starts_with('[')) return false;
  return trim(start.substr(1)).find_first_of(start.front() == '{' ? "\"}" : "\"{[]") == 0;
}

bool opens_comment(std::string_view cell) {
  static constexpr std::array<std::string_view, 8> errors{"#N/A",   "#REF!", "#VALUE!", "#DIV/0!",
                                                          "#NAME?", "#NUM!", "#NULL!",  "#SPILL!"};
  return cell.starts_with('#') && std::ranges::count(errors, cell) == 0;
}

}  // namespace tilecast
