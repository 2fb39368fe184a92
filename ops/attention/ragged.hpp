#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ops/attention/mask.hpp"
#include "ops/operator.hpp"

// Batches whose sequences differ in length.
namespace tilecast {

inline constexpr Count most_sequences = 1'000'000;

/// Reads `447+1+3983`, `31x512+32k` or `[447, 1]`. Throws an InputError.
Lengths parse_lengths(std::string_view text);
std::string lengths_text(const Lengths& lengths);

/// Gives a ragged problem the lengths of both sides, its batch and its longest sequences.
void set_lengths(AttentionProblem& problem, Lengths queries, Lengths keys);

/// The same from the options, of which either side's lengths may be left out. Throws an InputError if they disagree.
void complete_lengths(Problem& problem, const Given& given);

/// Calls `visit` for each run of sequences that have the same mask, with their number. An even batch is one run.
void for_each_run(const AttentionProblem& problem, const std::function<void(Count, const Mask&)>& visit);

/// Sums over the batch, for one head.
struct BatchTotals {
  double queries = 0;
  double keys = 0;
  double seen_keys = 0;  ///< by any query
  double pairs = 0;
  double most_pairs = 0;  ///< of one sequence
};

BatchTotals batch_totals(const AttentionProblem& problem);

}  // namespace tilecast
