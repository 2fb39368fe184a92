#pragma once

#include <numeric>
#include <optional>
#include <string>
#include <vector>

#include "analysis/network/models.hpp"
#include "analysis/network/workload.hpp"

namespace tilecast {

inline constexpr Count max_network_gpus = Count{1} << 20;

/// Experts are spread over the replicas first, and then over the GPUs of one replica.
struct ExpertSpread {
  Count replicas = 1;  ///< that exchange tokens
  Count slices = 1;    ///< that each expert is cut into

  explicit ExpertSpread(const Split& split)
      : replicas(std::gcd(split.ep, split.dp)), slices(split.tp * replicas / split.ep) {}
};

/// Why a model cannot be split so, if it cannot.
std::optional<std::string> fault_of(const NetworkModel& model, const Split& split);

/// The split that the options spell out, with `micro_batches` still to be settled. Throws an InputError.
Split spelled_split(const NetworkModel& model, const PinnedSplit& pinned);

/// Every way to use exactly the pinned number of GPUs that the model and the other pins allow. Throws an InputError if
/// there is none.
std::vector<Split> possible_splits(const NetworkModel& model, const PinnedSplit& pinned);

/// Splits over any number of GPUs, from the fewest up. Replicas come in powers of two, and share out the experts.
std::vector<Split> growing_splits(const NetworkModel& model);

/// The pinned number as far as there are sequences for it, or else enough to keep the stages busy.
Count micro_batches_for(const NetworkStep& step, const Split& split, std::optional<Count> pinned);

/// As the options that give it for this step: `--tp 8 --pp 2`.
std::string split_text(const NetworkStep& step, const Split& split);

}  // namespace tilecast
