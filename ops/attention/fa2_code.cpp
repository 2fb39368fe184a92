#include <algorithm>
#include <array>

#include "ops/attention/lowering.hpp"

// What the assembler makes of FlashAttention-2, as read off the sm_90 code in PyTorch 2.11. The steps that may
// need a mask are unrolled ahead of the loop, and under a window the loop masks too.
namespace tilecast {
namespace {

/// An even kernel is for lengths of whole tiles, and needs no guards.
enum class Variant { even, guarded, even_causal, causal, window };

/// A kernel that spills, or whose code is long.
struct Build {
  int head_dim;
  int tile_m;
  int tile_n;
  Variant variant;
  double code_kib;           ///< that a long tile runs through
  double mask_instructions;  ///< for each score
  double loop_spills;        ///< loads and stores of a word, in pairs
  double unrolled_spills;    ///< of all those steps together
};

using enum Variant;
constexpr std::array builds{
    Build{32, 128, 128, window, 98, 4, 4, 5},          Build{32, 64, 256, window, 107, 3.5, 0, 0},
    Build{64, 128, 128, even, 62, 0, 16, 12},          Build{64, 128, 128, guarded, 71, 1, 11, 7},
    Build{64, 128, 128, even_causal, 66, 3, 18, 15},   Build{64, 128, 128, causal, 110, 5, 17, 45},
    Build{64, 128, 128, window, 138, 7, 52, 66},       Build{64, 64, 256, causal, 113, 3, 0, 1},
    Build{64, 64, 256, window, 125, 3.5, 0, 12},       Build{96, 128, 64, window, 96, 4.5, 7, 26},
    Build{128, 128, 64, even, 52, 0, 13, 15},          Build{128, 128, 64, guarded, 59, 1, 7, 6},
    Build{128, 128, 64, even_causal, 80, 4.5, 13, 32}, Build{128, 128, 64, causal, 120, 6, 7, 136},
    Build{128, 128, 64, window, 121, 4, 31, 58},
};

constexpr std::array usual_mask_instructions{0.0, 1.0, 3.0, 3.0, 4.0};  // for each score, by variant
constexpr int widest_even_head = 128;

Variant variant_of(const AttentionKernel& kernel, const AttentionProblem& problem) {
  const Mask mask = Mask::of(problem);
  if (runs_window_code(problem)) return window;
  const bool whole_tiles = !is_ragged(problem) && !problem.page_size && problem.head_dim == kernel.head_dim &&
                           kernel.head_dim <= widest_even_head && problem.seq_q % kernel.tile_m == 0 &&
                           problem.seq_kv % kernel.tile_n == 0;
  if (mask.causal) return whole_tiles ? even_causal : causal;
  return whole_tiles ? even : guarded;
}

}  // namespace

const CompiledCode& fa2_instructions() {
  static const CompiledCode code{{{"tile", 150, 250, 100},
                                  {"step", 10, 10, 10},
                                  {"copy"},
                                  {"guarded_copy", 0, 3, 0.3},
                                  {"matrix"},
                                  {"score", 5.15, 3.1},
                                  {"output", 1, 0.2},
                                  {"result", 0.8, 1.5, 0.5}}};
  return code;
}

UnrolledMasks fa2_masks(const AttentionKernel& kernel, const AttentionProblem& problem) {
  const Variant variant = variant_of(kernel, problem);
  const double scores = accumulators(kernel).scores;
  const double on_the_diagonal = ceil_div(kernel.tile_m, kernel.tile_n);
  UnrolledMasks masks{.steps = variant == even || variant == guarded ? 1
                               : variant == even_causal              ? on_the_diagonal
                                                                     : on_the_diagonal + 1,
                      .instructions = scores * usual_mask_instructions.at(static_cast<std::size_t>(variant)),
                      .in_loop = variant == window};
  const auto* build = std::ranges::find_if(builds, [&](const Build& entry) {
    return entry.head_dim == kernel.head_dim && entry.tile_m == kernel.tile_m && entry.tile_n == kernel.tile_n &&
           entry.variant == variant && kernel.warps == warpgroup_warps;
  });
  if (build == builds.end()) return masks;
  masks.instructions = scores * build->mask_instructions;
  masks.spills = build->loop_spills;
  masks.further_spills = std::max(build->unrolled_spills / masks.steps - build->loop_spills, 0.0);
  masks.all_kib = build->code_kib;
  return masks;
}

}  // namespace tilecast
