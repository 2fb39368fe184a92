#include <algorithm>
#include <array>

#include "ops/gemm/triton.hpp"
#include "ops/grouped_gemm/lowering.hpp"
#include "ops/moe/layer.hpp"
#include "ops/moe/operator.hpp"

// The engines' fused MoE kernel in Triton.
namespace tilecast {
namespace {

Schedule configuration(int tile_m, int tile_n, int tile_k, int group_m, int warps, int stages) {
  return {.tile_m = tile_m, .tile_n = tile_n, .tile_k = tile_k, .stages = stages, .warps = warps, .group_m = group_m};
}

/// What the engines run on a layer that nobody has tuned them for: vLLM's rule, but before Hopper SGLang's, since only
/// that has been measured there.
Schedule untuned(const MoeProblem& layer, const Hardware& hardware) {
  const Count tokens = layer.tokens;
  if (layer.scaling == Scaling::block)
    return configuration(tokens <= 64 ? 16 : 64, 128, scaled_block, tokens <= 16 ? 1 : 32, 4, 3);
  const int bits = facts(layer.dtype).bits;
  if (hardware.compute_capability < 90 && bits == 16)
    return tokens <= layer.experts ? configuration(16, 32, 64, 1, 4, 3) : configuration(64, 64, 32, 8, 4, 3);
  const int tile_m = tokens <= 32 ? 16 : tokens <= 96 ? 32 : tokens <= 512 ? 64 : 128;
  const int tile_k = (tokens <= 64 || bits == 8 ? 128 : 64) * 16 / std::max(bits, 16);
  return configuration(tile_m, tokens <= 64 ? 64 : 128, tile_k, tokens / layer.experts > 128 ? 16 : 1,
                       tokens <= 128 ? 4 : 8, tokens <= 32 ? 4 : 3);
}

Lowered lower_with(const Schedule& schedule, const Request<MoeProblem>& request) {
  return lower_layer({request.problem, schedule, request.hardware, request.fitted},
                     [](const Request<GroupedGemmProblem>& matmul) { return lower_triton_grouped_gemm(matmul); });
}

}  // namespace

// A GPU with less shared memory gets fewer stages, and then shorter tiles.
Lowered lower_triton_moe(const Request<MoeProblem>& request) {
  Schedule usual = untuned(request.problem, request.hardware);
  usual.tile_k = std::min<Count>(*usual.tile_k,
                                 longest_scaled_step(as_gemm(gate_and_up(request.problem))).value_or(max_dimension));
  while (true) {
    Lowered lowered = lower_with(overlaid(usual, request.pinned), request);
    const auto* refusal = std::get_if<Refusal>(&lowered);
    if (refusal == nullptr || refusal->kind != Refusal::Kind::does_not_fit || usual.tile_m == smallest_triton_tile)
      return lowered;
    usual.stages > 2 ? --* usual.stages : * usual.tile_m /= 2;
  }
}

}  // namespace tilecast
