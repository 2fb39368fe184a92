#include "ops/grouped_gemm/routing.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tilecast {
namespace {

/// Evenly spaced quantiles of the density x^-skew.
std::vector<double> popularities(const GroupedGemmProblem& problem) {
  const bool crowded = problem.tokens * problem.top_k > problem.experts;
  const double log_range = std::log(crowded ? std::max(0.8 * problem.tokens, 1.0) : 200);
  const double power = 1 - *problem.skew;
  std::vector<double> shares(problem.experts, 1);
  for (Count expert = 0; *problem.skew > 0 && expert < problem.experts; ++expert) {
    const double rank = (expert + 0.5) / problem.experts;
    shares[expert] = std::exp(power == 0 ? rank * log_range : std::log1p(rank * std::expm1(power * log_range)) / power);
  }
  return shares;
}

}  // namespace

std::vector<Count> skewed_rows(const GroupedGemmProblem& problem) {
  const std::vector<double> shares = popularities(problem);
  Count missing = problem.tokens * problem.top_k;
  const double scale = missing / std::reduce(shares.begin(), shares.end());
  std::vector<Count> rows;
  for (const double share : shares)
    missing -= rows.emplace_back(std::min<Count>(std::llround(share * scale), problem.tokens));
  // Rows that are left over go to the least loaded experts in turn, and those too many come from the most loaded.
  while (missing != 0) {
    const Count each = std::max<Count>(std::abs(missing) / problem.experts, 1);
    for (Count turn = 0; turn < problem.experts && missing != 0; ++turn) {
      Count& count = rows[missing > 0 ? turn : problem.experts - 1 - turn];
      const Count change = std::clamp(std::clamp(missing, -each, each), -count, problem.tokens - count);
      count += change;
      missing -= change;
    }
  }
  std::ranges::sort(rows);
  return rows;
}

double experts_touched(const GroupedGemmProblem& problem) {
  if (problem.skew) return 1.0 * (problem.experts - std::ranges::count(skewed_rows(problem), 0));
  const double chance = 1.0 * problem.top_k / problem.experts;
  return chance < 1 ? -std::expm1(problem.tokens * std::log1p(-chance)) * problem.experts : 1.0 * problem.experts;
}

double padded_row_tiles(const GroupedGemmProblem& problem, int tile_m) {
  constexpr double tail = 8;  // standard deviations, past which nothing counts
  if (problem.skew) {
    Count tiles = 0;
    for (const Count rows : skewed_rows(problem)) tiles += ceil_div(rows, tile_m);
    return 1.0 * tiles;
  }
  if (problem.top_k == problem.experts) return 1.0 * problem.experts * ceil_div(problem.tokens, tile_m);
  const double chance = 1.0 * problem.top_k / problem.experts;
  const double mean = chance * problem.tokens;
  const double spread = std::sqrt(mean * (1 - chance));
  // Counts that scatter over several tiles leave the last one half empty.
  if (spread > tile_m) return problem.experts * (mean + (tile_m - 1) / 2.0) / tile_m;

  // An expert's rows are binomial. Each count's weight follows from the one before.
  const auto first = static_cast<Count>(std::max(mean - tail * (spread + 1), 0.0));
  const Count last = std::min(static_cast<Count>(mean + tail * (spread + 1)), problem.tokens);
  const double odds = chance / (1 - chance);
  double weight = 1;
  double weights = 0;
  double tiles = 0;
  for (Count rows = first; rows <= last; ++rows) {
    weights += weight;
    tiles += weight * ceil_div(rows, tile_m);
    weight *= odds * (problem.tokens - rows) / (rows + 1);
  }
  return problem.experts * tiles / weights;
}

}  // namespace tilecast
