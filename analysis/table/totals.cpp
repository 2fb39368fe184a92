#include "analysis/table/totals.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <string_view>

#include "analysis/table/cells.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "base/names.hpp"

namespace tilecast {

bool says_total(const std::string& cell) {
  static constexpr std::array<std::string_view, 5> words{"total", "total:", "totals", "subtotal", "grand total"};
  return !starts_with_digit(cell) && find_named(words, lower_case(cell)) != words.end();
}

bool names_a_summary(const std::string& cell) {
  static constexpr std::array<std::string_view, 9> words{"total",   "totals", "subtotal", "grand",  "sum",
                                                         "average", "avg",    "mean",     "geomean"};
  if (cell.empty() || starts_with_digit(cell)) return false;
  const std::string text = lower_case(cell);
  return std::ranges::count(words, std::string_view(text).substr(0, text.find_first_of(" :("))) > 0;
}

void ColumnSums::add(const std::vector<Cell>& cells) {
  for (const Cell& cell : cells) {
    const auto number = as_number(cell.text);
    if (!number) continue;
    auto tally = find_named(sums_, cell.name, &Tally::column);
    if (tally == sums_.end()) tally = sums_.insert(tally, {cell.name});
    tally->sum += *number;
    tally->values += 1;
    tally->most = std::max(tally->most, *number);
  }
}

bool ColumnSums::has_sum(const std::vector<Cell>& cells) const {
  return std::ranges::any_of(cells, [&](const Cell& cell) {
    const auto found = find_named(sums_, cell.name, &Tally::column);
    return found != sums_.end() && found->sum > 0 && as_number(cell.text) == found->sum;
  });
}

bool ColumnSums::has_mean(const std::vector<Cell>& cells) const {
  return std::ranges::any_of(cells, [&](const Cell& cell) {
    const auto found = find_named(sums_, cell.name, &Tally::column);
    if (found == sums_.end()) return false;
    const double mean = found->sum / found->values;
    return mean < found->most && as_number(cell.text) == std::round(mean);
  });
}

}  // namespace tilecast
