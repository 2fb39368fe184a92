#include "fit/tables.hpp"

#include <fmt/core.h>

#include <array>

#include "analysis/evidence/range.hpp"

namespace tilecast {

void print_errors(std::string_view heading, std::span<const FitErrors> rows) {
  fmt::print("{:<40}{:>8}{:>9}{:>10}{:>9}\n", heading, "fitted", "error %", "held out", "error %");
  for (const FitErrors& row : rows) {
    fmt::print("{:<40}{:>8}{:>9.1f}{:>10}{:>9.1f}\n", row.family, row.fitted_rows, row.fitted_error, row.held_out_rows,
               row.held_out_error);
  }
}

void print_estimates(std::span<const Estimate> estimates) {
  fmt::print("{:<52}{:>9}{:>9}{:>16}\n", "constant", "typical", "value", "standard error");
  for (const Estimate& each : estimates) {
    fmt::print("{:<52}{:>9.4g}{:>9.4g}{:>16.3g}{}{}\n", each.name, each.typical, each.value, each.standard_error,
               each.on_a_bound ? "  on a bound" : "", each.is_identified() ? "" : "  not identified");
  }
}

void print_left_out(std::span<const LeftOutErrors> rows) {
  fmt::print("{:<32}{:>9}{:>12}{:>14}\n", "implementation", "held out", "left out %", "in the fit %");
  const auto print = [](const LeftOutErrors& row) {
    fmt::print("{:<32}{:>9}{:>12.1f}{:>14.1f}\n", row.implementation, row.rows, row.left_out, row.included);
  };
  LeftOutErrors all{"mean of the implementations"};
  for (const LeftOutErrors& row : rows) {
    print(row);
    all.rows += row.rows;
    all.left_out += row.left_out / rows.size();
    all.included += row.included / rows.size();
  }
  if (!rows.empty()) print(all);
}

void print_count_errors(std::span<const CountErrors> rows) {
  fmt::print("{:<52}{:>9}{:>22}{:>18}\n", "kernel", "launches", "instructions error %", "L2 bytes error %");
  for (const CountErrors& row : rows)
    fmt::print("{:<52}{:>9}{:>22.1f}{:>18.1f}\n", row.kernel, row.launches, row.instructions, row.l2_bytes);
}

void print_census(std::span<const OwnedConstants> owners) {
  fmt::print("{:<44}{:>10}{:>12}\n", "owner", "constants", "on a bound");
  const auto print = [](const OwnedConstants& row) {
    fmt::print("{:<44}{:>10}{:>12}\n", row.owner, row.constants, row.on_a_bound);
  };
  OwnedConstants total{"total"};
  for (const OwnedConstants& owned : owners) {
    print(owned);
    total.constants += owned.constants;
    total.on_a_bound += owned.on_a_bound;
  }
  print(total);
}

void print_standings(const Kinds& kinds) {
  constexpr std::array statuses{"checked", "too few", "missed"};
  const RangeRules rules(kinds);
  fmt::print("{:<60}{:>7}{:>10}{:>7}{:>7}  {}\n", "kind", "cases", "held out", "low", "high", "status");
  for (const auto& [kind, errors] : kinds) {
    const auto [status, range] = rules.standing(kind, Evidence::measured);
    fmt::print("{:<60}{:>7}{:>10}{:>7.2f}{:>7.2f}  {}\n", to_text(kind), errors.cases, errors.held_out, range.low,
               range.high, statuses.at(static_cast<std::size_t>(status)));
  }
}

}  // namespace tilecast
