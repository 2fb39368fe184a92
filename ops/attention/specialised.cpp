#include "ops/attention/specialised.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/plan/occupancy.hpp"

namespace tilecast {
namespace {

constexpr int default_stages = 2;
constexpr int key_unit = 16;
constexpr int widest_instruction = 256;  // wider values are shared out among warpgroups
constexpr int producer_registers = 24;
constexpr int consumer_spare_registers = 32;  // hand-set

}  // namespace

bool runs_specialised_attention(const Request<AttentionProblem>& request) {
  const auto path = fastest_path(request.problem.dtype, request.hardware);
  return request.hardware.shared.bulk_copy && std::get<MatrixPath>(path) == MatrixPath::async_mma;
}

AttentionKernel specialised_attention_kernel(std::string_view family, int tile_m, int tile_n, int head_dim,
                                             int value_dim, const Request<AttentionProblem>& request) {
  const Schedule& pinned = request.pinned;
  AttentionKernel kernel{.family = family,
                         .code = &request.fitted.counted["cudnn"],
                         .tile_m = pinned.tile_m.value_or(tile_m),
                         .tile_n = pinned.tile_n.value_or(tile_n),
                         .head_dim = head_dim,
                         .value_dim = value_dim,
                         .warps = warpgroup_warps * static_cast<int>(ceil_div(value_dim, widest_instruction)),
                         .splits = pinned.splits.value_or(1),
                         .path = MatrixPath::async_mma,
                         .producer = true,
                         .persistent = pinned.persistent.value_or(true),
                         .longest_first = true,
                         .splitting = Splitting::each_tile,
                         .q_reads = 1};
  kernel.groups = static_cast<int>(ceil_div(kernel.tile_m, warpgroup_rows));
  const int consumers = kernel.groups * kernel.warps / warpgroup_warps;
  kernel.threads = (consumers + 1) * warpgroup_warps * warp_threads;
  const auto q_bytes = static_cast<Count>(element_bytes(request.problem.dtype) * kernel.tile_m * head_dim);
  const int key_and_value = head_dim + (is_latent(request.problem) ? 0 : value_dim);
  const auto stage = static_cast<Count>(element_bytes(kv_type(request.problem)) * kernel.tile_n * key_and_value);
  kernel.slots = pinned.stages.value_or(
      std::clamp<Count>((request.hardware.shared.max_block_bytes - q_bytes) / stage, 1, default_stages));
  kernel.shared_bytes = q_bytes + kernel.slots * stage;

  // The producer hands its registers to the consumers, so a block is launched with all that there are.
  const Accumulators held = accumulators(kernel);
  const double essential =
      (consumers * (held.output + held.scores + consumer_spare_registers) + producer_registers) / (consumers + 1);
  kernel.registers = {1.0 * register_limit(kernel.threads, request.hardware), essential};
  return kernel;
}

Lowered lower_specialised_attention(std::string_view impl, const AttentionKernel& kernel,
                                    const Request<AttentionProblem>& request) {
  if (kernel.tile_m % warpgroup_rows != 0 || kernel.tile_n % key_unit != 0) {
    return unsupported(fmt::format("{} needs --tile-m to be a multiple of {}, and --tile-n a multiple of {}", impl,
                                   warpgroup_rows, key_unit));
  }
  return lower_attention(kernel, request);
}

}  // namespace tilecast
