#include "ops/attention/unfused.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "ops/attention/arrays.hpp"
#include "ops/attention/lowering.hpp"
#include "ops/gemm/mma.hpp"

namespace tilecast {
namespace {

constexpr int chunk_scores = 8;  // that a thread of the softmax loads at once

/// How a block of the softmax goes through the visible part of its row, as a mean over the rows.
struct RowWalk {
  double chunks = 0;
  double rounds = 0;       ///< of the block
  double warp_rounds = 0;  ///< of all its warps together
  double share = 1;        ///< the mean length, over that of the rows in which the mean cache miss lies
};

RowWalk mean_walk(const Mask& mask, int threads) {
  constexpr Count most_samples = 31;  // odd, so that they do not keep step with the rounds
  const Count samples = mask.causal ? std::min(mask.seq_q, most_samples) : 1;
  RowWalk sum;
  constexpr int miss_growth = 3;  // hand-set: the power of a row's length with which its cache misses grow
  double misses = 0;
  double missing_chunks = 0;
  for (Count sample = 0; sample < samples; ++sample) {
    const Count query = (2 * sample + 1) * mask.seq_q / (2 * samples);
    const KeyRange keys = mask.keys(query, query + 1);
    const Count chunks = std::max<Count>(ceil_div(keys.end, chunk_scores) - keys.begin / chunk_scores, 1);
    sum.chunks += chunks;
    misses += std::pow(chunks, miss_growth);
    missing_chunks += std::pow(chunks, miss_growth) * chunks;
    sum.rounds += ceil_div(chunks, threads);
    sum.warp_rounds += ceil_div(chunks, warp_threads);
  }
  return {sum.chunks / samples, sum.rounds / samples, sum.warp_rounds / samples,
          sum.chunks / samples * misses / missing_chunks};
}

void name_arrays(const GemmArrays& arrays, std::vector<Action>& actions) {
  for (Action& action : actions) {
    for (Access& load : action.loads) load.array = load.array == "a" ? arrays.a : arrays.b;
    for (Access& store : action.stores) store.array = arrays.c;
  }
}

}  // namespace

Array score_array(const char* name, const UnfusedAttention& parts) {
  return array_of(name, parts.scores.dtype, {parts.scores.batch, parts.scores.m, parts.score_pitch});
}

Launch unfused_gemm(const GemmProblem& part, const GemmTiling& tiling, const GemmArrays& arrays,
                    const InstructionCounts& counts) {
  Plan gemm = mma_plan(part, tiling, counts);
  Launch& launch = gemm.launches.front();
  launch.name += std::string("_") + arrays.c;
  for (Role& role : launch.roles) {
    for (auto* phase : {&role.prologue, &role.loop, &role.epilogue}) name_arrays(arrays, *phase);
  }
  return std::move(launch);
}

Launch score_gemm(const UnfusedAttention& parts, const GemmArrays& arrays, const InstructionCounts& counts) {
  GemmProblem padded = parts.scores;
  padded.n = parts.score_pitch;
  return unfused_gemm(padded, parts.scores_tiling, arrays, counts);
}

// A warp reduces once before the barrier and once after it: a sum, and in the forward pass a maximum too.
Launch unfused_softmax(const UnfusedAttention& parts, const AttentionProblem& problem,
                       const InstructionCounts& counts) {
  const bool backward = problem.kernel == ops::flash_attn_bwd;
  const char* kernel = backward ? "backward_softmax" : "attention_softmax";
  const char* result = backward ? "weight_gradients" : "weights";
  const CompiledCode& code = counts[kernel];
  const int warps = parts.softmax_threads / warp_threads;
  const RowWalk walk = mean_walk(Mask::of(problem), parts.softmax_threads);
  const Count round = std::llround(walk.chunks / walk.rounds) * chunk_scores;
  const auto in_row = [](const char* array, const Side& columns) {
    return Access{array, {{1, Affine::y}, {1, Affine::x}, columns}};
  };
  // Rows of one length run together. A long one has more to read again, and is less likely to find it in a cache.
  // The forward pass has half as much, which fits.
  const double share = backward ? walk.share : 1;
  const double rounds = walk.rounds / share;
  const Side visible = rounds > 1 ? tiled(round, Affine::i) : Side{round};
  Action read{.loads = {in_row("weights", visible)}, .repeat = rounds};
  if (backward) read.loads.push_back(in_row(result, visible));
  for (Access& load : read.loads) load.passes = share;
  const auto on_chunks = [&](double exponentials) {
    const double busy_share = walk.warp_rounds / warps / walk.rounds;
    return Action{.work = busy_share * (code("chunk") + Work{.special = backward ? 0 : exponentials}),
                  .repeat = walk.rounds};
  };
  const double shuffles = (backward ? 2 : 4) * std::log2(warp_threads);
  const Work reduction{
      .fma = shuffles, .special = backward ? 0.0 : 3, .shuffles = shuffles, .barriers = 1, .chains = 1};
  Role role{.warps = warps};
  role.prologue = {
      {.work = code("thread")},
      read,
      on_chunks(chunk_scores + 1),  // one more fades the running sum
      {.work = shared_accesses(2, 1) + reduction},
      read,
      on_chunks(chunk_scores),
      {.work = code("store", 1.0 * ceil_div(parts.score_pitch, Count{chunk_scores} * warp_threads) / warps),
       .stores = {in_row(result, {parts.score_pitch})}}};
  return {.name = kernel, .grid = {{parts.scores.m, parts.scores.batch, 1, 1}}, .roles = {std::move(role)}};
}

PlanNotes unfused_notes(const UnfusedAttention& parts, int score_launch) {
  const GemmTiling& tiling = parts.scores_tiling;
  const GemmFrame frame = frame_of(parts.scores, tiling);
  const GemmGeometry block = gemm_geometry(OwnGemm::mma, parts.scores, tiling);
  PlanNotes notes{frame.schedule(), frame.tile_efficiency(), score_launch,
                  1.0 * gemm_data_registers(OwnGemm::mma, block.warp_m, block.warp_n)};
  notes.schedule.stages = tiling.stages;
  notes.schedule.warps = tiling.warps;
  notes.schedule.swizzle = tiling.swizzle;
  notes.schedule.tile_k = notes.schedule.group_m = std::nullopt;  // attention has no such options
  return notes;
}

Lowered lower_unfused_attention(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  const Count flops = attention_flops(problem);
  checked_product("scores",
                  {problem.batch, problem.heads, problem.seq_q, round_up(problem.seq_kv, widest_access_bytes)});
  const GemmTiling tiling = pinned_over(default_unfused_tiling, request.pinned);
  if (auto refusal = own_kernel_refusal("unfused", unfused_objection(problem, tiling), request)) return *refusal;
  const UnfusedAttention parts = unfused_attention(problem, tiling);
  const InstructionCounts& counts = request.fitted.counted;
  Plan plan{.name = "attention_unfused",
            .arrays = {query_array("q", problem.dtype, problem), key_array("k", problem), key_array("v", problem),
                       score_array("weights", parts), query_array("out", problem.dtype, problem)},
            .flops = flops};
  plan.launches.push_back(score_gemm(parts, {"q", "k", "weights"}, counts));
  plan.launches.push_back(unfused_softmax(parts, problem, counts));
  plan.launches.push_back(unfused_gemm(parts.output, parts.output_tiling, {"weights", "v", "out"}, counts));
  Lowered lowered = priced(std::move(plan), unfused_notes(parts, 0), request);
  if (auto* result = std::get_if<PricedPlan>(&lowered)) set_compulsory_bytes(problem, *result);
  return lowered;
}

ScheduleSpace unfused_attention_space(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, 16, 256, problem.seq_q * (problem.heads / problem.kv_heads)),
           tile_sides(&Schedule::tile_n, 16, 256, problem.seq_kv), dimension_of(&Schedule::stages, {2, 3, 4, 5}),
           dimension_of(&Schedule::warps, {4, 8, 2, 1})}};
}

}  // namespace tilecast
