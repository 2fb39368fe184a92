#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "model/attention/attention.hpp"
#include "model/lowering/triton.hpp"

// A plain Triton flash attention kernel with pointer loads, as Triton 3.6 compiles it.
namespace tilecast {
namespace {

struct Config {
  int tile_m;
  int tile_n;
  int stages;
  int warps;

  bool operator==(const Config&) const = default;
};

// What a kernel's author would hand to the autotuner.
constexpr std::array menu{
    Config{128, 128, 3, 8}, Config{128, 64, 3, 8}, Config{128, 64, 2, 4}, Config{128, 32, 3, 8}, Config{64, 128, 2, 4},
    Config{64, 64, 3, 4},   Config{64, 64, 2, 4},  Config{64, 32, 3, 4},  Config{64, 32, 1, 4},  Config{16, 32, 2, 4},
};
// Serving engines decode from a latent cache with the heads as rows, and split the keys.
constexpr std::array latent_menu{Config{16, 32, 2, 4}, Config{16, 32, 3, 4}, Config{16, 64, 3, 4}, Config{32, 32, 3, 8},
                                 Config{64, 32, 3, 8}, Config{64, 64, 2, 8}, Config{16, 16, 2, 4}};
constexpr int largest_head_dim = 512;
constexpr int largest_second_part = 64;
constexpr int registers_besides_results = 24;

int padded(Count width) { return std::max<int>(std::bit_ceil(static_cast<unsigned>(width)), smallest_triton_tile); }

/// A tile's sides are powers of two. A kernel for narrower values takes its keys in two such parts, as in 512 + 64.
int compiled_head_dim(const Problem& problem) {
  const auto first = static_cast<int>(std::bit_floor(static_cast<unsigned>(problem.head_dim)));
  if (value_width(problem) >= problem.head_dim || first == problem.head_dim) return padded(problem.head_dim);
  return std::min(padded(first) + padded(problem.head_dim - first), padded(problem.head_dim));
}

int usual_splits(const Request& request, const Config& config) {
  const Problem& problem = request.problem;
  if (!is_latent(problem)) return 1;
  return splits_to_fill(attention_tiles(problem, config.tile_m, true), ceil_div(problem.seq_kv, config.tile_n),
                        Count{2} * request.hardware.sm.count);
}

Lowered lower(const Request& request, const Config& config) {
  if (auto refusal = require_triton_shape({{"tile-m", config.tile_m}, {"tile-n", config.tile_n}}, config.warps))
    return *refusal;
  const Problem& problem = request.problem;
  const int head_dim = compiled_head_dim(problem);
  const int value_dim = padded(value_width(problem));
  const MatrixPath path =
      triton_path(std::get<MatrixPath>(fastest_path(problem.dtype, request.hardware)), config.tile_m, config.warps);
  const bool on_warpgroups = path == MatrixPath::async_mma;
  const bool pipelined = config.stages > 1 && request.hardware.shared.async_copy;
  AttentionKernel kernel{.family = !on_warpgroups ? "triton.attention.mma"
                                   : pipelined    ? "triton.attention.wgmma"
                                                  : "triton.attention.unpipelined",
                         .tile_m = config.tile_m,
                         .tile_n = config.tile_n,
                         .head_dim = head_dim,
                         .value_dim = value_dim,
                         .slots = pipelined ? config.stages - 1 : 1,
                         .warps = config.warps,
                         .splits = request.pinned.splits ? *request.pinned.splits : usual_splits(request, config),
                         .path = path,
                         .kv_loads = pipelined ? KvLoads::together : KvLoads::in_step,
                         .packs_heads = is_latent(problem),
                         .kv_reads = on_warpgroups ? 1.0 * config.tile_m / warpgroup_rows
                                                   : std::min(1.0 * config.warps, config.tile_m / 16.0),
                         .q_reads = on_warpgroups ? 1.0 : 0.0,
                         .threads = config.warps * warp_threads};
  const auto bytes_of = [&](int width) {
    return static_cast<Count>(element_bytes(kv_type(problem)) * config.tile_n * width);
  };
  const Count kv_tile = bytes_of(std::max(head_dim, value_dim));
  const Count stage = bytes_of(head_dim + (is_latent(problem) ? 0 : value_dim));
  const Count kv_bytes = !pipelined ? kv_tile : (on_warpgroups ? config.stages : kernel.slots) * stage;
  kernel.shared_bytes = static_cast<Count>(element_bytes(problem.dtype) * config.tile_m * head_dim) + kv_bytes;

  const Tuning& tuning = request.fitted[kernel.family];
  const Accumulators held = accumulators(kernel);
  const double copies = 1.0 * kv_tile / widest_access_bytes / kernel.threads;
  const double wanted = held.output + held.scores * (1 + tuning.registers_per_fragment) +
                        (Mask::of(problem).causal ? tuning.registers_for_mask * (held.output + held.scores) : 0) +
                        tuning.registers_base + tuning.registers_per_copy * copies;
  // The scores and their 16-bit copy are live together.
  kernel.registers =
      allocate_registers(wanted, held.output + 1.5 * held.scores + registers_besides_results, kernel.threads, request);
  Plan plan = lower_attention(kernel, request);
  plan.schedule.stages = config.stages;
  return plan;
}

}  // namespace

Lowered lower_triton_attention(const Request& request) {
  using enum DType;
  if (auto refusal = require_attention_types("triton", request, {fp32, tf32, fp16, bf16, fp8})) return *refusal;
  const Problem& problem = request.problem;
  const bool two_parts = value_width(problem) < problem.head_dim && value_width(problem) <= largest_head_dim;
  if (auto refusal = require_head_dim("triton", problem, largest_head_dim + (two_parts ? largest_second_part : 0)))
    return *refusal;
  const Schedule& pinned = request.pinned;
  Fastest fastest(request.hardware);
  std::vector<Config> tried;
  for (const Config& entry :
       is_latent(problem) ? std::span<const Config>(latent_menu) : std::span<const Config>(menu)) {
    const Config config{pinned.tile_m.value_or(entry.tile_m), pinned.tile_n.value_or(entry.tile_n),
                        pinned.stages.value_or(entry.stages), pinned.warps.value_or(entry.warps)};
    if (std::ranges::find(tried, config) != tried.end()) continue;
    tried.push_back(config);
    fastest.offer(lower(request, config));
  }
  return fastest.take();
}

}  // namespace tilecast
