#pragma once

#include <optional>

#include "model/case.hpp"
#include "model/own/gemm_geometry.hpp"
#include "validate/suites/random.hpp"

namespace tilecast {

struct DrawnSchedule {
  Schedule schedule;
  Count shared_bytes = 0;
};

/// A random whole schedule for a problem, or nothing if the one drawn is not legal. The draws cover poor schedules as
/// well as good ones, since a model that ranks must know both.
using ScheduleDraw = std::optional<DrawnSchedule> (*)(Random& random, const Problem& problem);

/// For a library that chooses its own.
std::optional<DrawnSchedule> no_schedule(Random& random, const Problem& problem);

std::optional<DrawnSchedule> triton_gemm_schedule(Random& random, const Problem& problem);
std::optional<DrawnSchedule> triton_attention_schedule(Random& random, const Problem& problem);
std::optional<DrawnSchedule> naive_schedule(Random& random, const Problem& problem);
std::optional<DrawnSchedule> simt_schedule(Random& random, const Problem& problem);
std::optional<DrawnSchedule> wmma_schedule(Random& random, const Problem& problem);
std::optional<DrawnSchedule> mma_gemm_schedule(Random& random, const Problem& problem);
std::optional<DrawnSchedule> wgmma_gemm_schedule(Random& random, const Problem& problem);
std::optional<DrawnSchedule> unfused_schedule(Random& random, const Problem& problem);
std::optional<DrawnSchedule> mma_attention_schedule(Random& random, const Problem& problem);

/// The halves of `unfused_schedule`, for the backward pass to put its own rules between.
GemmTiling unfused_tiling(Random& random);
DrawnSchedule drawn_unfused(const Problem& problem, const GemmTiling& tiling);

}  // namespace tilecast
