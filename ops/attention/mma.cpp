#include <algorithm>
#include <bit>

#include "ops/attention/geometry.hpp"
#include "ops/attention/lowering.hpp"
#include "ops/shared/facts.hpp"
#include "ops/shared/own_kernels.hpp"

// Our flash attention with `mma.sync`.
namespace tilecast {
namespace {

/// Query tiles run backwards, so that under a causal mask the longest start first. A packed tile has every query.
Steps key_steps(const Mask& mask, const AttentionTiling& tiling, const AttentionGeometry& block, Count first_key) {
  Steps steps{.count = ceil_div(mask.seq_kv - first_key, tiling.tile_n), .split = tiling.splits > 1};
  if (block.packed || !mask.causal) return steps;
  const Affine diagonal = Affine((block.query_tiles - 1) * tiling.tile_m + mask.seq_kv - mask.seq_q - first_key) +
                          Affine(Affine::x, -tiling.tile_m);
  steps.to = {{diagonal + tiling.tile_m, tiling.tile_n}};
  if (mask.window > 0) steps.from = {{diagonal + (1 - mask.window), tiling.tile_n}};
  return steps;
}

/// Each thread merges four values of one row over the splits. The loops are unrolled eight times. The first has all
/// those loads in flight, but the second waits for every two splits.
Launch combine_launch(Count rows, int head_dim, int splits, const CompiledCode& code) {
  constexpr int splits_in_flight = 8;
  const Side down = tiled(split_combine_threads * 4 / head_dim, Affine::x);
  const auto trips = [&](int for_each_eight) {
    return splits / splits_in_flight * for_each_eight + splits % splits_in_flight;
  };
  const auto layers = [&](int rounds) {
    return rounds > 1 ? tiled(ceil_div(splits, rounds), Affine::i) : Side{splits};
  };
  const auto log_sums = [&](int rounds) {
    return Access{.array = "log_sums",
                  .box = {layers(rounds), down},
                  .width_bytes = 4,
                  .request = RequestShape{1, 4 * warp_threads / head_dim}};
  };
  const int rounds = trips(4);
  Role role{.warps = split_combine_threads / warp_threads};
  role.prologue = {{.work = code("thread")},
                   {.loads = {log_sums(trips(1))}, .repeat = 1.0 * trips(1)},
                   {.loads = {log_sums(rounds), {"partials", {layers(rounds), down, {head_dim}}}},
                    .work = code("split", 1.0 * splits / rounds) + Work{.special = 1.0 * splits / rounds},
                    .repeat = 1.0 * rounds},
                   {.stores = {{.array = "rows", .box = {down, {head_dim}}, .width_bytes = 8}}}};
  return {.name = "attention_combine", .grid = {{ceil_div(rows, down.size), 1, 1, 1}}, .roles = {std::move(role)}};
}

// x runs over a slab's query tiles, y over the splits, z over the slabs of a KV head and w over the KV heads.
Plan attention_plan(const AttentionProblem& problem, const AttentionTiling& tiling, const InstructionCounts& counts) {
  const CompiledCode& code = counts["attention_mma"];
  const AttentionGeometry block = attention_geometry(problem, tiling);
  const Mask mask = Mask::of(problem);
  const int head_dim = static_cast<int>(problem.head_dim);
  const Count kv_slabs = problem.batch * problem.kv_heads;
  const Count group = block.slabs / kv_slabs;
  const Count first_key = mask.keys(0, 1).begin / tiling.tile_n * tiling.tile_n;
  const bool split = tiling.splits > 1;
  Plan plan{.name = "attention_mma",
            .arrays = {array_of("q", problem.dtype, {block.slabs, block.slab_rows, head_dim}),
                       array_of("k", problem.dtype, {kv_slabs, problem.seq_kv, head_dim}),
                       array_of("v", problem.dtype, {kv_slabs, problem.seq_kv, head_dim}),
                       array_of("out", problem.dtype, {block.slabs, block.slab_rows, head_dim})},
            .flops = attention_flops(problem)};

  const Side slab{1, Affine(Affine::z) + Affine(Affine::w, group)};
  const Side queries{tiling.tile_m,
                     Affine((block.query_tiles - 1) * tiling.tile_m) + Affine(Affine::x, -tiling.tile_m)};
  const auto keys = [&](const char* array) {
    return Access{
        array,
        {{1, Affine::w}, {tiling.tile_n, Affine(first_key) + Affine(Affine::step, tiling.tile_n)}, {head_dim}},
        AccessInstruction::cp_async};
  };
  const double scores = 1.0 * block.warp_m * tiling.tile_n / warp_threads;
  const double outputs = 1.0 * block.warp_m * head_dim / warp_threads;
  const double strips = block.warp_m / 8.0;
  const double query_fragments = block.warp_m * head_dim / 256.0;
  const Work key_tile = code("copy", tiling.tile_n * head_dim / 8.0 / block.threads) + Work{.barriers = 1};
  const Work key_fragments = shared_accesses(tiling.tile_n * head_dim / 256.0, 4);
  const double instructions = scores / 4 * head_dim / 16;

  Role role{.warps = tiling.warps};
  role.prologue = {{.loads = {{"q", {slab, queries, {head_dim}}, AccessInstruction::cp_async}},
                    .work = code("tile") + code("copy", tiling.tile_m * head_dim / 8.0 / block.threads),
                    .fills = "q"},
                   {.takes = "q", .work = shared_accesses(block.queries_in_registers ? query_fragments : 0, 4)}};
  role.loop = {{.takes = "k", .loads = {keys("v")}, .work = key_tile + code("step"), .fills = "v"},
               {.work = key_fragments + shared_accesses(block.queries_in_registers ? 0 : query_fragments, 4) +
                        mma_work(problem.dtype, instructions)},
               {.takes = "v", .loads = {keys("k")}, .work = key_tile, .fills = "k"},
               {.work = code("score", scores) + code("rescale", outputs) +
                        Work{.special = scores + strips, .shuffles = 2 * strips}},
               {.work = key_fragments +
                        mma_work(problem.dtype, instructions + scores / 8)}};  // a column of ones sums the weights

  // The steps on the diagonal, at a window's edge and at a ragged end apply the mask.
  Launch launch{.name = "attention_mma",
                .grid = {.tiles = {block.query_tiles, tiling.splits, group, kv_slabs},
                         .steps = key_steps(mask, tiling, block, first_key)},
                .registers = block.register_cap,
                .shared_bytes = block.shared_bytes,
                .buffers = {{"q", 1}, {"k", tiling.stages}, {"v", tiling.stages}}};
  const double edges = (mask.causal && problem.seq_q > 1 ? 1 : 0) + (mask.window > 0 ? 1 : 0);
  const double masked = edges * ceil_div(std::min<Count>(tiling.tile_m, problem.seq_q), tiling.tile_n) +
                        (problem.seq_kv % tiling.tile_n != 0 && edges == 0 ? 1 : 0);
  role.epilogue.push_back(
      {.work = code("masked_score", scores * std::min<double>(masked, launch.grid.steps.count) / tiling.splits)});

  Access result{"out", {slab, queries, {head_dim}}};
  if (split) {
    result.array = "split_out";
    result.box.insert(result.box.begin(), {1, Affine::y});
    plan.arrays.push_back(array_of("split_out", DType::fp32, {tiling.splits, block.slabs, block.slab_rows, head_dim}));
    plan.arrays.push_back(array_of("split_sums", DType::fp32, {tiling.splits, block.slabs, block.slab_rows}));
  }
  Action& store =
      role.epilogue.emplace_back(fragment_store(result, split ? DType::fp32 : problem.dtype, outputs, true, code));
  if (split)
    store.stores.push_back({.array = "split_sums",
                            .box = {result.box[0], slab, queries},
                            .width_bytes = 4,
                            .request = RequestShape{1, 8}});
  launch.roles = {std::move(role)};
  plan.launches = {std::move(launch)};
  if (!split) return plan;
  const Count rows = block.slabs * block.slab_rows;
  plan.arrays.push_back(
      {.name = "partials", .dtype = "fp32", .shape = {tiling.splits, rows, head_dim}, .view_of = "split_out"});
  plan.arrays.push_back({.name = "log_sums", .dtype = "fp32", .shape = {tiling.splits, rows}, .view_of = "split_sums"});
  plan.arrays.push_back(
      {.name = "rows", .dtype = std::string(name(problem.dtype)), .shape = {rows, head_dim}, .view_of = "out"});
  plan.launches.push_back(combine_launch(rows, head_dim, tiling.splits, counts["attention_combine"]));
  return plan;
}

}  // namespace

Lowered lower_mma_attention(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  const Schedule& pinned = request.pinned;
  const AttentionTiling usual = default_attention_tiling(problem);
  const AttentionTiling tiling{pinned.tile_m.value_or(usual.tile_m), pinned.tile_n.value_or(usual.tile_n),
                               pinned.stages.value_or(usual.stages), pinned.warps.value_or(usual.warps),
                               pinned.splits.value_or(usual.splits)};
  if (auto refusal = own_kernel_refusal("mma", attention_objection(problem, tiling), request)) return *refusal;
  attention_flops(problem);  // refuses counts that the geometry would overflow on
  const AttentionGeometry block = attention_geometry(problem, tiling);
  const int head_dim = static_cast<int>(problem.head_dim);
  checked_product("tiles", {block.query_tiles, tiling.splits, block.slabs});
  Plan plan = attention_plan(problem, tiling, request.fitted.counted);
  const PlanNotes notes{
      {.tile_m = tiling.tile_m,
       .tile_n = tiling.tile_n,
       .stages = tiling.stages,
       .warps = tiling.warps,
       .splits = tiling.splits,
       .persistent = false,
       .specialize = false,
       .swizzle = true},
      useful_share(*plan.flops, plan.launches.front().grid, 4.0 * tiling.tile_m * tiling.tile_n * head_dim),
      0,
      1.0 * attention_data_registers(block.warp_m, tiling.tile_n, head_dim)};
  Lowered lowered = priced(std::move(plan), notes, request);
  if (auto* result = std::get_if<PricedPlan>(&lowered)) set_compulsory_bytes(problem, *result);
  return lowered;
}

ScheduleSpace mma_attention_space(const Request<AttentionProblem>& request) {
  const AttentionProblem& problem = request.problem;
  return {{tile_sides(&Schedule::tile_m, 16, 256, problem.seq_q * (problem.heads / problem.kv_heads)),
           tile_sides(&Schedule::tile_n, 16, 128, problem.seq_kv), pipeline_depths(1, 4, loop_of(problem)),
           dimension_of(&Schedule::warps, {4, 8, 2, 1}), loop_splits(loop_of(problem), request.hardware)}};
}

}  // namespace tilecast
