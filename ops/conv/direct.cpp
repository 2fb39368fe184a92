#include <algorithm>
#include <array>

#include "model/plan/occupancy.hpp"
#include "ops/conv/own.hpp"

// Our convolution on the FMA units, with patches of the image in shared memory.
namespace tilecast {
namespace {

constexpr int direct_lanes_n = 8;  // of a warp, that share out the filters
constexpr std::array direct_candidates{ConvCandidate{128, 64, 16, 2, 4}, ConvCandidate{128, 32, 16, 2, 4},
                                       ConvCandidate{128, 64, 8, 2, 4},  ConvCandidate{128, 32, 8, 2, 4},
                                       ConvCandidate{64, 32, 16, 2, 2},  ConvCandidate{32, 32, 8, 2, 1}};

/// What a step of `direct` does beside its multiplications.
Gather direct_gather(const GemmTiling& tiling, const DirectGeometry& block, const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  const Tuning& tuning = request.fitted["own.direct"];
  const int size = whole_bytes(conv.dtype);
  const int step_bytes = tiling.tile_k * size;
  const double taps = 1.0 * conv.filter * conv.filter;
  const double fetched_share = block.window_pixels / (taps * patch_pixels);
  const double pixel_slots = 1.0 * tiling.warps * block.window_pixels;
  const double filter_slots = taps * tiling.tile_n;
  const double copies = (pixel_slots + filter_slots) * step_bytes / block.copy_bytes;
  // L1 looks up a line for each filter's slot, and for as many pixels as a line holds.
  const double lines = filter_slots + pixel_slots * std::min(1.0 * conv.in_channels * size / line_bytes, 1.0);

  // At each place of the filter a lane reads its pixels and its filters, up to 16 bytes at a time.
  const double values = 2.0 * patch_height + 1.0 * tiling.tile_n / direct_lanes_n;
  const double reads = tiling.warps * taps * values * ceil_div(step_bytes, widest_access_bytes);
  const double widened = size < register_bytes ? values * tiling.tile_k : 0;
  PricedWork step{
      .fma_ops = tuning.gather_ops * copies + block.threads * taps * (tuning.thread_ops + tuning.convert_ops * widened),
      .shared_bytes = line_bytes * (tuning.operand_read_cost * reads + tuning.l1_line_cost * lines),
      .wait = tuning.branch_cycles * taps};
  if (block.copy_bytes < register_bytes) {  // the threads wait for these copies, and longest for a pixel's first
    const double first_reads = block.window_pixels * first_read_share(conv, fetched_share) / warp_threads *
                               conv.in_channels / ceil_div(conv.in_channels, tiling.tile_k);
    step.wait += tuning.instruction_cycles * (copies / block.threads + tuning.strided_round_trips * first_reads);
  }
  return {fetched_share, step};
}

// A step is a few channels at every place of the filter, so it is a GEMM of that depth whose A is fetched only once.
PricedPlan lower_direct(const GemmTiling& tiling, const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  const DirectGeometry block = direct_geometry(conv, tiling);
  const Tuning& tuning = request.fitted["own.direct"];
  const int size = whole_bytes(conv.dtype);
  GemmProblem matmul = as_gemm(conv);
  matmul.m = block.patches * patch_pixels;
  matmul.k = conv.filter * conv.filter * round_up(conv.in_channels, tiling.tile_k);

  const Gather gather = direct_gather(tiling, block, request);
  const double filled_share = (gather.fetched_share * tiling.tile_m + tiling.tile_n) / (tiling.tile_m + tiling.tile_n);
  const GemmKernel kernel{
      .family = "own.direct",
      .tile_m = tiling.tile_m,
      .tile_n = tiling.tile_n,
      .tile_k = static_cast<int>(conv.filter * conv.filter * tiling.tile_k),
      .slots = tiling.stages - 1,
      .warps = tiling.warps,
      .group_m = 1,
      .path = MatrixPath::fma,
      .store_vector_bytes = conv.out_channels % direct_run == 0 ? widest_access_bytes : size,
      .fill_passes = filled_share * widest_access_bytes / block.copy_bytes,
      .threads = block.threads,
      .shared_bytes = block.shared_bytes,
      .registers = allocate_registers(block.register_cap, tiling.tile_n + 2 * patch_height * direct_run, block.threads,
                                      request)};
  PricedPlan plan = lower_implicit_gemm(kernel, matmul, gather, request);

  // Each slot is a request of its own, for a whole sector.
  const double waste = std::max(1.0 * sector_bytes / (tiling.tile_k * size), 1.0);
  for (const int operand : {image_operand, filter_operand})
    plan.launches.front().operands[operand].request_cost =
        tuning.gather_cost * (1 + tuning.split_sector_cost * (waste - 1));
  plan.schedule.tile_k = tiling.tile_k;
  plan.schedule.group_m.reset();
  return plan;
}

/// A filter can be so large that a step's depth would not even be a number of the lowering's.
std::optional<std::string> why_direct_does_not_fit(const GemmTiling& tiling, const Request<ConvProblem>& request) {
  const DirectGeometry block = direct_geometry(request.problem, tiling);
  return why_it_does_not_fit({block.threads, 1, block.shared_bytes}, request.hardware);
}

}  // namespace

Lowered lower_direct_conv(const Request<ConvProblem>& request) {
  return lower_own_conv({OwnConv::direct, "direct", direct_candidates, lower_direct, why_direct_does_not_fit}, request);
}

ScheduleSpace direct_conv_space(const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  return {{dimension_of(&Schedule::tile_m, {128, 256, 64, 32}),
           tile_sides(&Schedule::tile_n, 32, 64, conv.out_channels), dimension_of(&Schedule::tile_k, {4, 8, 16}),
           dimension_of(&Schedule::stages, {2, 3, 4})}};
}

}  // namespace tilecast
