#include "ops/attention/efficient.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/plan/occupancy.hpp"
#include "ops/attention/lowering.hpp"

// PyTorch's memory-efficient attention, which is xFormers' CUTLASS kernel, as it is built for GPUs before Ampere. Tile
// sizes are those of pytorch/pytorch. Each step runs two small GEMMs, with the probabilities in shared memory between.
namespace tilecast {
namespace {

constexpr int resident_warps = 12;             // that the kernel's launch bounds ask of an SM
constexpr int efficient_spare_registers = 40;  // hand-set

}  // namespace

std::optional<Refusal> require_efficient_attention(const Request<AttentionProblem>& request) {
  if (!is_before_ampere(request.hardware))
    return unsupported("efficient is modelled only on GPUs before Ampere; try --impl fa2 or cudnn");
  if (request.pinned.tile_m.value_or(0) % efficient_warp_side != 0 ||
      request.pinned.tile_n.value_or(0) % efficient_warp_side != 0)
    return unsupported(fmt::format("efficient needs --tile-m and --tile-n to be multiples of {}", efficient_warp_side));
  return require_attention_types("efficient", request, {DType::fp16, DType::fp32});
}

Lowered lower_efficient_attention(const Request<AttentionProblem>& request) {
  if (auto refusal = require_efficient_attention(request)) return *refusal;
  const AttentionProblem& problem = request.problem;
  if (auto refusal = require_head_dim("efficient", problem, widest_efficient_head)) return *refusal;
  const bool narrow = value_width(problem) <= 64;
  const int tile_m = request.pinned.tile_m.value_or(narrow ? 64 : 32);
  const int tile_n = request.pinned.tile_n.value_or(narrow ? 64 : 128);
  const int warps = efficient_warps(tile_m, tile_n);
  const int head_dim = static_cast<int>(round_up(problem.head_dim, efficient_warp_side));
  const int value_dim = static_cast<int>(round_up(value_width(problem), tile_n));
  const auto element = static_cast<Count>(element_bytes(problem.dtype));
  const Count probabilities = element * tile_m * tile_n;
  const Count slices = 2 * element * efficient_warp_side;  // for each row of an operand, double-buffered
  AttentionKernel kernel{.family = "fa2",
                         .code = &fa2_instructions(),
                         .tile_m = tile_m,
                         .tile_n = tile_n,
                         .head_dim = head_dim,
                         .value_dim = value_dim,
                         .warps = warps,
                         .path = std::get<MatrixPath>(fastest_path(problem.dtype, request.hardware)),
                         .kv_loads = KvLoads::in_step,
                         .padding = Padding::idle,
                         .kv_reads = 1.0 * tile_m / efficient_warp_side,
                         .q_reads = 1.0 * tile_n / efficient_warp_side + 2,  // each step also fetches it from L1 again
                         .threads = warps * warp_threads,
                         .shared_bytes = std::max(slices * tile_m, probabilities) + slices * tile_n};
  Bytes staged = probabilities * (1 + 1.0 * value_dim / efficient_warp_side);
  // Values that are wider than the tile have their accumulators in memory.
  if (value_dim > tile_n) staged += 2.0 * register_bytes * tile_m * value_dim;
  kernel.staging = wide_shared_accesses(staged, warps);
  kernel.registers = {1.0 * register_limit(resident_warps * warp_threads, request.hardware),
                      2 * accumulators(kernel).scores + efficient_spare_registers};
  kernel.unrolled = fa2_masks(kernel, problem);
  return lower_attention(kernel, request);
}

// The tiles with which the library could be compiled.
ScheduleSpace efficient_attention_space(const Request<AttentionProblem>& /*request*/) {
  return {{dimension_of(&Schedule::tile_m, {32, 64}), dimension_of(&Schedule::tile_n, {64, 128})}, true};
}

}  // namespace tilecast
