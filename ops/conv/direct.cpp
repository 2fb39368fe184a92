#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "ops/conv/own.hpp"

// Our convolution on the FMA units, with patches of the image in shared memory.
namespace tilecast {
namespace {

constexpr int direct_lanes_n = 8;  // of a warp, that share out the filters
constexpr int direct_lane_pixels = 2 * patch_height;
constexpr int direct_unrolling = 4;  // of the loops that copy
constexpr std::array direct_candidates{ConvCandidate{128, 64, 16, 2, 4}, ConvCandidate{128, 32, 16, 2, 4},
                                       ConvCandidate{128, 64, 8, 2, 4},  ConvCandidate{128, 32, 8, 2, 4},
                                       ConvCandidate{64, 32, 16, 2, 2},  ConvCandidate{32, 32, 8, 2, 1}};

/// x runs over the tiles of filters, and y over groups of a patch for each warp.
class DirectPlanner {
 public:
  DirectPlanner(const ConvProblem& conv, const GemmTiling& tiling, const InstructionCounts& counts)
      : conv_(conv), tiling_(tiling), code_(counts["conv_direct"]), block_(direct_geometry(conv, tiling)) {}

  Plan plan() const;
  double tile_efficiency() const {
    return 1.0 * conv_shape(conv_).pixels / groups_ / tiling_.tile_m * conv_.out_channels /
           round_up(conv_.out_channels, tiling_.tile_n);
  }

 private:
  Access filters() const;
  Action async_copies(Plan& plan) const;
  Action narrow_pixel_copies(Plan& plan) const;
  Action narrow_filter_copies() const;
  Action taps() const;
  void add_results(std::vector<Action>& epilogue, Plan& plan) const;

  const ConvProblem& conv_;
  const GemmTiling& tiling_;
  const CompiledCode& code_;
  DirectGeometry block_;
  int size_ = whole_bytes(conv_.dtype);
  Count taps_ = conv_.filter * conv_.filter;
  Count groups_ = ceil_div(block_.patches, tiling_.warps);
  Side channels_ = tiled(tiling_.tile_k, Affine::step);
  int slots_at_once_ = warp_threads * block_.copy_bytes / (tiling_.tile_k * size_);  ///< that one copy of a warp fills
  double pixel_copies_ =
      static_cast<double>(ceil_div(block_.window_pixels, slots_at_once_));  ///< by a thread in a step
  double filter_copies_ = 1.0 * taps_ * tiling_.tile_n / slots_at_once_ / tiling_.warps;
  /// The share of the windows' slots that are read from an image.
  double inside_ = share_in_the_image(conv_, patch_height, patch_width) * block_.patches / groups_ / tiling_.warps;
};

Access DirectPlanner::filters() const {
  return {.array = "filters",
          .box = {tiled(taps_ * tiling_.tile_n, Affine::x), channels_},
          .width_bytes = block_.copy_bytes,
          .request = RequestShape{slots_at_once_, tiling_.tile_k}};
}

Action DirectPlanner::async_copies(Plan& plan) const {
  const Array& view = plan.arrays.emplace_back(covered_view("image", conv_, 1));
  Access weights = filters();
  weights.instruction = AccessInstruction::cp_async;
  // The chunks of a slot land in different planes, so each is fetched on its own.
  if (block_.copy_bytes == chunk_bytes) weights.request = {warp_threads, chunk_bytes / size_};
  Access pixels = weights;
  pixels.array = view.name;
  const double rows = whole_rows(inside_ * tiling_.warps * block_.window_pixels, pixels);
  pixels.box.front() = spread_over(view.shape.front(), groups_, Affine::y, rows);
  return {.takes = "stages",
          .loads = {std::move(pixels), std::move(weights)},
          .work = code_("pixel_copy", pixel_copies_) + code_("filter_copy", filter_copies_) +
                  zero_fills(pixel_copies_ * (1 - inside_), block_.copy_bytes) + Work{.chains = direct_unrolling},
          .fills = "stages"};
}

// Each warp waits for one run of pixels after another, and works out their row and their column side by side.
Action DirectPlanner::narrow_pixel_copies(Plan& plan) const {
  Array& view = plan.arrays.emplace_back(covered_view("image", conv_, slots_at_once_));
  view.shape = {view.shape.front(), view.shape.back() / conv_.in_channels, conv_.in_channels};
  if (view.pitch) *view.pitch /= view.shape[1];
  Side runs = spread_over(view.shape.front(), groups_, Affine::y, inside_ * pixel_copies_ * tiling_.warps);
  const auto rounds = static_cast<double>(ceil_div(runs.size, tiling_.warps));
  runs.size = tiling_.warps;
  runs.at.times[Affine::i] = rounds > 1 ? runs.size : 0;
  return {.loads = {{.array = view.name,
                     .box = {runs, {slots_at_once_}, channels_},
                     .width_bytes = size_,
                     .request = RequestShape{slots_at_once_, tiling_.tile_k}}},
          .work = pixel_copies_ / rounds * (code_("narrow_pixel_copy") + shared_accesses(1, 1)) + Work{.chains = 2},
          .repeat = rounds};
}

Action DirectPlanner::narrow_filter_copies() const {
  Access weights = filters();
  Side& slots = weights.box.front();
  const auto rounds = static_cast<Count>(std::ceil(filter_copies_ / direct_unrolling));
  slots.size = ceil_div(slots.size, rounds);
  slots.at.times[Affine::i] = rounds > 1 ? slots.size : 0;
  return {.loads = {std::move(weights)},
          .work = filter_copies_ / rounds * (code_("narrow_filter_copy") + shared_accesses(1, 1)) +
                  Work{.chains = direct_unrolling},
          .repeat = 1.0 * rounds};
}

// At each place of the filter a lane reads its pixels and its weights, up to a chunk at a time. Neighbouring lanes
// have the same pixels, which halves the wavefronts of those.
Action DirectPlanner::taps() const {
  const double filters = 1.0 * tiling_.tile_n / direct_lanes_n;
  const int read_bytes = std::min(tiling_.tile_k * size_, chunk_bytes);
  const double reads = 1.0 * tiling_.tile_k * size_ / read_bytes;
  const double wavefronts = 1.0 * read_bytes / register_bytes;
  Work work = code_("tap") + code_("read", reads * (direct_lane_pixels + filters)) +
              shared_accesses(reads * direct_lane_pixels, wavefronts / 2) +
              shared_accesses(reads * filters, wavefronts);
  if (size_ < register_bytes)
    work = work + code_(conv_.dtype == DType::bf16 ? "bf16_value" : "fp16_value",
                        (direct_lane_pixels + filters) * tiling_.tile_k);
  work.matrix = {MatrixInstruction::fma, "fp32", {1, 1, 1}, direct_lane_pixels * filters * tiling_.tile_k};
  return {.work = work, .repeat = 1.0 * taps_};
}

void DirectPlanner::add_results(std::vector<Action>& epilogue, Plan& plan) const {
  const double sums = 1.0 * direct_lane_pixels * tiling_.tile_n / direct_lanes_n;
  const Side across = tiled(tiling_.tile_n, Affine::x);
  if (!conv_.chain.empty()) epilogue.push_back({.work = epilogue_work(conv_.chain, sums)});
  if (count_inputs(conv_.chain, SecondInput::row) > 0) {
    plan.arrays.push_back(array_of("bias", output_type(conv_), {conv_.out_channels}));
    epilogue.back().loads = {{.array = "bias",
                              .box = {across},
                              .width_bytes = size_,
                              .request = RequestShape{1, Count{direct_lanes_n} * direct_run},
                              .passes = 1.0 * direct_run * tiling_.warps}};
  }
  const int window = rows_for_a_result(conv_.chain);
  const Count results = conv_shape(conv_).pixels / window;
  plan.arrays.push_back(array_of("c", output_type(conv_), {results, conv_.out_channels}));
  const bool vectors = conv_.out_channels % direct_run == 0;
  epilogue.push_back(
      {.work = code_(vectors ? "result" : "single_result", sums / window),
       .stores = {{.array = "c",
                   .box = {tiled(ceil_div(results, groups_), Affine::y), across},
                   .width_bytes = vectors ? direct_run * size_ : size_,
                   .request = RequestShape{warp_threads / direct_lanes_n, Count{direct_lanes_n} * direct_run},
                   .passes = vectors ? 1.0 : direct_run}}});
}

Plan DirectPlanner::plan() const {
  Plan plan{.name = "conv_direct", .flops = conv_flops(conv_)};
  plan.arrays = {image_array("image", conv_),
                 array_of("filters", conv_.dtype, {conv_.out_channels * taps_, conv_.in_channels})};
  Launch launch{.name = "conv_direct",
                .grid = {.tiles = {ceil_div(conv_.out_channels, tiling_.tile_n), groups_, 1, 1},
                         .steps = {ceil_div(conv_.in_channels, tiling_.tile_k)}},
                .registers = block_.register_cap,
                .shared_bytes = block_.shared_bytes};
  Role role{.warps = tiling_.warps, .prologue = {{.work = code_("tile")}}};
  if (block_.copy_bytes >= register_bytes) {
    launch.buffers = {{"stages", tiling_.stages - 1}};
    role.loop = {async_copies(plan)};
  } else {
    role.loop = {narrow_pixel_copies(plan), narrow_filter_copies(), {}};
  }
  Work& step = role.loop.back().work;
  step = step + code_("step") + Work{.barriers = 1};
  role.loop.push_back(taps());
  add_results(role.epilogue, plan);
  launch.roles.push_back(std::move(role));
  plan.launches.push_back(std::move(launch));
  return plan;
}

Lowered lower_direct(const GemmTiling& tiling, const Request<ConvProblem>& request) {
  const DirectPlanner planner(request.problem, tiling, request.fitted.counted);
  const Schedule schedule{.tile_m = tiling.tile_m,
                          .tile_n = tiling.tile_n,
                          .tile_k = tiling.tile_k,
                          .stages = tiling.stages,
                          .warps = tiling.warps,
                          .cluster = Cluster{},
                          .splits = 1,
                          .persistent = false,
                          .specialize = false};
  return priced(planner.plan(),
                {schedule, planner.tile_efficiency(), 0, 1.0 * tiling.tile_n + direct_lane_pixels * direct_run},
                request);
}

}  // namespace

Lowered lower_direct_conv(const Request<ConvProblem>& request) {
  return lower_own_conv({OwnConv::direct, "direct", direct_candidates, lower_direct}, request);
}

ScheduleSpace direct_conv_space(const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  return {{dimension_of(&Schedule::tile_m, {128, 256, 64, 32}),
           tile_sides(&Schedule::tile_n, 32, 64, conv.out_channels), dimension_of(&Schedule::tile_k, {4, 8, 16}),
           dimension_of(&Schedule::stages, {2, 3, 4})}};
}

}  // namespace tilecast
