#include "ops/attention/mask.hpp"

#include <algorithm>

namespace tilecast {

Mask Mask::of(const AttentionProblem& problem, Count queries, Count keys) {
  const Count window = problem.window < keys ? problem.window : 0;
  const bool causal = window > 0 || ((problem.causal || problem.window > 0) && queries > 1);
  return {queries, keys, causal, window};
}

KeyRange Mask::keys(Count first, Count end) const {
  if (!causal) return {0, seq_kv};
  const Count offset = seq_kv - seq_q;
  return {window > 0 ? std::max<Count>(first + offset - window + 1, 0) : 0, std::max<Count>(end + offset, 0)};
}

Count Mask::pairs() const {
  if (!causal) return seq_q * seq_kv;
  // The pairs of the queries at the first `positions` positions among the keys.
  const auto up_to = [&](Count positions) {
    const Count growing = window > 0 ? std::min(positions, window) : positions;
    return growing * (growing + 1) / 2 + (positions - growing) * window;
  };
  return up_to(seq_kv) - up_to(std::max<Count>(seq_kv - seq_q, 0));
}

}  // namespace tilecast
