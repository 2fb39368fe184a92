#include "analysis/table/row_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "analysis/table/header.hpp"
#include "base/errors.hpp"
#include "base/input/text.hpp"

namespace tilecast {
namespace {

constexpr std::size_t lines_ahead = 256;
constexpr std::size_t bytes_ahead = std::size_t{4} << 20;
constexpr int max_row_lines = 100;

bool is_commented_out(std::string_view line) {
  line = trim(line);
  return line.starts_with('#') && line.find_first_of("0123456789") != 1;
}

}  // namespace

RowReader::RowReader(const std::string& path) : file_(path), where_(file_.name()) {
  if (starts_as_json(file_.start())) {
    throw InputError(name() +
                     " is JSON, and a case table is CSV; write it with --format csv, or nvbench's --csv. A model's "
                     "config goes to 'network --config', a spec to --hw, and launches to --launch");
  }
  for (std::size_t bytes = 0; ahead_.size() < lines_ahead && bytes < bytes_ahead;) {
    auto line = file_.next_line();
    if (!line) break;
    bytes += line->size() + 1;
    if (!ahead_.empty() || !trim(*line).empty()) ahead_.push_back({file_.line_number(), std::move(*line)});
  }
  take_title();
}

void RowReader::take_title() {
  if (ahead_.empty()) throw InputError(name() + " is empty; a case table starts with a header such as kernel,m,n,k");
  std::vector<std::string_view> lines;
  for (std::size_t i = 0; i < std::min(ahead_.size(), max_title_lines); ++i) lines.emplace_back(ahead_[i].text);
  const auto header = find_header(lines);
  if (!header) {
    throw InputError(fmt::format("{}:{}: {} names no option; a case table starts with a header such as kernel,m,n,k",
                                 name(), ahead_.front().number, quote(ahead_.front().text)));
  }
  separator_ = header->separator;
  while (title_.size() < header->index) title_.push_back(next_line().value());
}

std::optional<RowReader::Line> RowReader::next_line() {
  if (ahead_.empty()) {
    auto text = file_.next_line();
    return text ? std::optional(Line{file_.line_number(), std::move(*text)}) : std::nullopt;
  }
  Line line = std::move(ahead_.front());
  ahead_.pop_front();
  return line;
}

/// Quoted text may hold line breaks. A stray quote looks the same, but what it swallows has the shape of a row.
std::vector<std::string> RowReader::cells_across_lines(std::string text, TableWarnings& warnings) {
  const std::size_t first_line_cells = std::ranges::count(text, separator_) + 1;
  std::vector<std::pair<std::size_t, std::size_t>> cells_by_line;
  for (int lines = 1; lines < max_row_lines; ++lines) {
    const auto more = next_line();
    if (!more || text.size() + more->text.size() >= TextFile::max_line_bytes) break;
    text.append(1, '\n').append(more->text);
    cells_by_line.emplace_back(more->number, std::ranges::count(more->text, separator_) + 1);
    auto cells = split_row(text, separator_);
    if (!cells) continue;
    for (const auto& [number, count] : cells_by_line) {
      if (count != cells->size() || count != first_line_cells || count == 1) continue;
      warnings.add_first("swallowed",
                         fmt::format("{}: a quote that opens here takes in line {}, which looks like a row of its own",
                                     where_, number));
    }
    return std::move(*cells);
  }
  throw InputError("a quote is never closed");
}

std::optional<RawRow> RowReader::next(TableWarnings& warnings) {
  const bool is_header = std::exchange(at_header_, false);
  while (auto line = next_line()) {
    where_.assign(name()).append(":").append(std::to_string(line->number));
    const bool commented_out = is_commented_out(line->text);
    if (auto cells = split_row(line->text, separator_)) return RawRow{std::move(*cells), commented_out};
    // A comment ends with its line, whatever quotes it has. But a header may start with a column `#`.
    if (is_header || !commented_out) return RawRow{cells_across_lines(std::move(line->text), warnings)};
  }
  return std::nullopt;
}

std::vector<RawRow> RowReader::preview() const {
  std::vector<RawRow> rows;
  for (const Line& line : ahead_) {
    if (auto cells = split_row(line.text, separator_)) rows.push_back({std::move(*cells), is_commented_out(line.text)});
  }
  return rows;
}

}  // namespace tilecast
