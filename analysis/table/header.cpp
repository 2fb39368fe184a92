#include "analysis/table/header.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "analysis/table/columns.hpp"
#include "model/input/number.hpp"
#include "model/input/text.hpp"
#include "model/input/text_file.hpp"

namespace tilecast {
namespace {

/// How many cells of a line look like headings, or 0 if none looks like an option. A line with numbers is more likely a
/// row, so it scores 1 at most.
std::size_t header_score(std::vector<std::string> cells) {
  cells.resize(std::min(cells.size(), max_table_columns));
  std::size_t options = 0;
  std::size_t others = 0;
  bool has_numbers = false;
  for (const std::string& cell : cells) {
    const Column column = read_heading(cell);
    if (column.kind == Column::Kind::option || !column.resembles.empty()) ++options;
    if (column.kind == Column::Kind::label || column.kind == Column::Kind::observed) ++others;
    has_numbers = has_numbers || as_number(cell).has_value();
  }
  return options == 0 ? 0 : has_numbers ? 1 : options + others;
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

}  // namespace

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

std::optional<HeaderPlace> find_header(std::span<const std::string_view> lines) {
  std::optional<HeaderPlace> best;
  std::size_t best_score = 0;
  std::size_t best_end = 0;
  for (std::size_t i = 0; i < lines.size(); i = std::max(i + 1, best_end)) {
    if (lines[i].find_first_not_of(" ,;\t|") == std::string_view::npos) continue;
    const std::size_t before = best_score;
    for (const char separator : {',', ';', '\t', '|'}) {
      auto [cells, used] = first_row(lines.subspan(i), separator);
      const std::size_t score = header_score(std::move(cells));
      if (score <= best_score) continue;
      best = {i, separator};
      best_score = score;
      best_end = i + used;
    }
    if (before >= 2 && best_score == before) break;
  }
  return best;
}

bool looks_like_setting(std::string_view line, char separator) {
  const std::size_t end = line.find_first_of(std::string{separator, ':', '='});
  if (end == std::string_view::npos || opens_comment(trim(line))) return false;
  return line.find_first_not_of(std::string{separator, ' '}, end + 1) != std::string_view::npos &&
         !resembled_options(line.substr(0, end)).empty();
}

bool opens_comment(std::string_view cell) {
  static constexpr std::array<std::string_view, 8> errors{"#N/A",   "#REF!", "#VALUE!", "#DIV/0!",
                                                          "#NAME?", "#NUM!", "#NULL!",  "#SPILL!"};
  return cell.starts_with('#') && std::ranges::count(errors, cell) == 0;
}

}  // namespace tilecast
