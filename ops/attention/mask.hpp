#pragma once

#include "base/units.hpp"
#include "ops/attention/problem.hpp"

namespace tilecast {

/// Keys from `begin` up to, but without, `end`.
struct KeyRange {
  Count begin = 0;
  Count end = 0;
};

/// Which keys each query sees. A causal mask aligns to the last key, and a window implies one.
struct Mask {
  Count seq_q = 1;
  Count seq_kv = 1;
  bool causal = false;
  Count window = 0;

  /// With whatever masks nothing left out: a lone query sees all keys, causal or not.
  static Mask of(const AttentionProblem& problem) { return of(problem, problem.seq_q, problem.seq_kv); }

  /// The same for one sequence of a ragged batch.
  static Mask of(const AttentionProblem& problem, Count queries, Count keys);

  /// The keys that any of the queries from `first` up to `end` sees.
  KeyRange keys(Count first, Count end) const;

  /// The pairs of a query and a key that it sees, for one head.
  Count pairs() const;
};

}  // namespace tilecast
