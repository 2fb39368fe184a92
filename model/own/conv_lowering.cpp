#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <vector>

#include "model/conv/conv.hpp"
#include "model/memory/stream.hpp"
#include "model/own/conv_geometry.hpp"
#include "model/own/lowering.hpp"
#include "model/plan/occupancy.hpp"
#include "model/space/spaces.hpp"

// Our three convolutions. Where a request leaves the schedule open, each takes the fastest of a few.
namespace tilecast {
namespace {

constexpr int expand_registers = 48;
constexpr int tap_cost = 3;        // of finding a column's weight, relative to testing one row
constexpr int direct_lanes_n = 8;  // of a warp, that share out the filters
constexpr int direct_run = 4;      // channels that a lane reads from shared memory at once

struct Choice {
  int tile_m;
  int tile_n;
  int step_bytes;
  int stages;
  int warps;
};

constexpr std::array tensor_menu{Choice{128, 128, 128, 3, 4}, Choice{128, 128, 64, 4, 4}, Choice{256, 128, 128, 3, 8},
                                 Choice{256, 64, 64, 4, 4},   Choice{128, 64, 128, 3, 4}, Choice{128, 32, 64, 4, 4},
                                 Choice{64, 64, 128, 4, 4},   Choice{64, 32, 128, 4, 4}};
constexpr std::array direct_menu{Choice{128, 64, 16, 2, 4}, Choice{128, 32, 16, 2, 4}, Choice{128, 64, 8, 2, 4},
                                 Choice{128, 32, 8, 2, 4},  Choice{64, 32, 16, 2, 2},  Choice{32, 32, 8, 2, 1}};

Request about(const Problem& problem, const Request& request) {
  return {problem, request.pinned, request.hardware, request.fitted};
}

/// The share of a kernel's fetches that are the first of their pixel. Narrow loads find the others in L1 or L2.
double first_read_share(const Problem& conv, double fetched_share) {
  const Problem product = as_product(conv);
  return std::min(covered_image_bytes(conv) / (element_bytes(conv.dtype) * fetched_share * product.m * product.k), 1.0);
}

Plan lower_implicit(const GemmTiling& tiling, const Request& request) {
  const Problem& conv = request.problem;
  const GemmGeometry block = implicit_geometry(conv, tiling);
  GemmKernel kernel = own_gemm_kernel(OwnGemm::mma, tiling, about(pixel_product(conv), request));
  kernel.family = block.copy_bytes == chunk_bytes    ? "own.implicit"
                  : kernel.copy == CopyPath::threads ? "own.implicit.narrow"
                                                     : "own.implicit.registers";
  kernel.registers =
      allocate_registers(block.register_cap, implicit_data_registers(conv, tiling), block.threads, request);
  // A thread works out which weight each piece meets, and then tests each of its rows.
  const Tuning& tuning = request.fitted[kernel.family];
  const double pieces = 1.0 * chunk_bytes / block.copy_bytes;
  const Gather gather{
      .step = {.fma_ops = tuning.gather_ops * block.threads * pieces * (tap_cost + gathered_rows(conv.dtype, tiling))}};
  const Problem product = as_product(conv);
  Plan plan = lower_implicit_gemm(kernel, product, gather, request);
  if (kernel.copy == CopyPath::registers) {
    // It waits for each piece, and for each round of the filters' values. Past the end of the sum it loads nothing.
    const double filter_rounds =
        std::ceil(1.0 * std::min<Count>(tiling.tile_n, product.n) * tiling.tile_k / block.threads / loads_in_a_round);
    const double trips =
        tuning.round_trips * (pieces + filter_rounds) + tuning.strided_round_trips * pieces * first_read_share(conv, 1);
    plan.launches.front().efficiency.round_trips =
        std::max(trips * product.k / round_up(product.k, tiling.tile_k), 1.0);
  }
  return plan;
}

/// Gathers `matrix` bytes from an array of `source` bytes, `piece_bytes` at a time.
Launch expand_launch(Bytes source, Bytes matrix, int piece_bytes, const Request& request) {
  const Tuning& tuning = request.fitted["own.im2col.expand"];
  const double chunks = expand_threads * expand_chunks;
  const double blocks = std::min<double>(std::ceil(matrix / chunk_bytes / chunks), max_count);
  const double pieces = 1.0 * chunk_bytes / piece_bytes;
  Launch launch = memory_bound_launch({expand_threads, expand_registers, 0}, static_cast<Count>(blocks), tuning);
  launch.operands = {
      {.size = source, .request_cost = tuning.gather_cost * (1 + tuning.narrow_load_cost * (pieces - 1))},
      {.size = matrix, .written = true, .request_cost = tuning.store_cost}};
  const Work finding{.fma_ops = chunks * (tuning.copy_ops + tuning.gather_ops * pieces), .wait = tuning.tile_cycles};
  launch.roles = {{.actions = {{.work = finding},
                               {.kind = Action::Kind::load, .bytes = {matrix / blocks}},
                               {.kind = Action::Kind::store, .bytes = {0, matrix / blocks}}},
                   .warps = expand_threads / warp_threads}};
  keep_results_in_l2(launch, false, request.hardware, tuning);
  return launch;
}

Plan lower_im2col(const GemmTiling& tiling, const Request& request) {
  const Problem& conv = request.problem;
  const Problem product = expanded_product(conv);
  GemmKernel kernel = own_gemm_kernel(OwnGemm::mma, tiling, about(product, request));
  kernel.family = "own.im2col";
  Plan plan = lower_gemm(kernel, about(product, request));
  describe_as_convolution(conv, product, plan);

  std::vector<Operand>& operands = plan.launches.front().operands;
  std::vector<Launch> before;
  const auto expand = [&](Operand& matrix, Bytes source, const Problem& pixels) {
    before.push_back(expand_launch(source, matrix.size, gemm_copy_bytes(pixels), request));
    matrix.from_last_launch = true;
    plan.workspace_bytes += matrix.size;
  };
  if (const Problem unpadded = as_product(conv); unpadded.k != product.k)
    expand(operands[filter_operand], filter_bytes(conv), unpadded);
  expand(operands[image_operand], covered_image_bytes(conv), pixel_product(conv));
  plan.launches.insert(plan.launches.begin(), before.begin(), before.end());
  plan.main_launch = static_cast<int>(before.size());
  return plan;
}

/// What a step of `direct` does beside its products.
Gather direct_gather(const GemmTiling& tiling, const DirectGeometry& block, const Request& request) {
  const Problem& conv = request.problem;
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
  Work step{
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

// A step is a few channels at every place of the filter, so it is a product of that depth whose A is fetched only once.
Plan lower_direct(const GemmTiling& tiling, const Request& request) {
  const Problem& conv = request.problem;
  const DirectGeometry block = direct_geometry(conv, tiling);
  const Tuning& tuning = request.fitted["own.direct"];
  const int size = whole_bytes(conv.dtype);
  Problem product = as_product(conv);
  product.m = block.patches * patch_pixels;
  product.k = conv.filter * conv.filter * round_up(conv.in_channels, tiling.tile_k);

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
  Plan plan = lower_implicit_gemm(kernel, product, gather, request);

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
std::optional<std::string> why_direct_does_not_fit(const GemmTiling& tiling, const Request& request) {
  const DirectGeometry block = direct_geometry(request.problem, tiling);
  return why_it_does_not_fit({block.threads, 1, block.shared_bytes}, request.hardware);
}

Lowered lower_from_menu(OwnConv which, std::string_view impl, Plan (*lower)(const GemmTiling&, const Request&),
                        const Request& request) {
  const bool direct = which == OwnConv::direct;
  const Problem& conv = request.problem;
  Fastest fastest(request.hardware);
  std::vector<GemmTiling> tried;
  for (const Choice& choice : direct ? std::span<const Choice>(direct_menu) : tensor_menu) {
    const int tile_k = std::max(8 * choice.step_bytes / facts(conv.dtype).bits, direct_run);
    GemmTiling tiling =
        pinned_over({choice.tile_m, choice.tile_n, tile_k, choice.stages, choice.warps}, request.pinned);
    if (direct) tiling.warps = request.pinned.warps.value_or(tiling.tile_m / patch_pixels);
    if (std::ranges::count(tried, tiling) > 0) continue;
    tried.push_back(tiling);

    if (auto refusal = own_kernel_refusal(impl, conv_objection(which, conv, tiling), request)) {
      fastest.offer(std::move(*refusal));
    } else if (auto reason = direct ? why_direct_does_not_fit(tiling, request) : std::nullopt) {
      fastest.offer(Refusal{Refusal::Kind::does_not_fit, std::move(*reason)});
    } else {
      Plan plan = lower(tiling, request);
      plan.schedule.stages = tiling.stages;
      plan.schedule.swizzle = direct ? std::nullopt : std::optional(tiling.swizzle);
      fastest.offer(std::move(plan));
    }
  }
  return fastest.take();
}

}  // namespace

Lowered lower_direct_conv(const Request& request) {
  return lower_from_menu(OwnConv::direct, "direct", lower_direct, request);
}
Lowered lower_im2col_conv(const Request& request) {
  return lower_from_menu(OwnConv::im2col, "im2col", lower_im2col, request);
}
Lowered lower_implicit_conv(const Request& request) {
  return lower_from_menu(OwnConv::implicit, "implicit", lower_implicit, request);
}

ScheduleSpace direct_conv_space(const Request& request) {
  const Problem& conv = request.problem;
  return {{dimension_of(&Schedule::tile_m, {128, 256, 64, 32}),
           tile_sides(&Schedule::tile_n, 32, 64, conv.out_channels), dimension_of(&Schedule::tile_k, {4, 8, 16}),
           dimension_of(&Schedule::stages, {2, 3, 4})}};
}

ScheduleSpace tensor_conv_space(const Request& request) {
  return mma_gemm_space(about(as_product(request.problem), request));
}

}  // namespace tilecast
