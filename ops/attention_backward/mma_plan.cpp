#include "ops/attention_backward/mma_plan.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/plan/steps.hpp"
#include "ops/attention/arrays.hpp"
#include "ops/attention_backward/lowering.hpp"
#include "ops/gemm/frame.hpp"

namespace tilecast {
namespace {

constexpr int terms_of_a_row = 2;  // its log-sum, and its output times that output's gradient
constexpr int fragment_side = 16;
constexpr int fragment_values = fragment_side * fragment_side / warp_threads;  // of each thread
constexpr int packet_values = 8;                                               // of 16 bits

/// The rows of a KV head, with each of its query heads in whole tiles.
Count padded_rows(const AttentionProblem& problem, const BackwardTiling& tiling) {
  return problem.heads / problem.kv_heads * round_up(problem.seq_q, tiling.tile_m);
}

/// The launches before and after the main one. x runs over a KV head's padded rows, and w over the KV heads.
struct RowLaunches {
  const AttentionProblem& problem;
  const BackwardTiling& tiling;
  Side head{1, Affine::w};
  Side row{problem.head_dim};

  Launch launch(const char* name, Count rows, std::vector<Action> actions) const {
    return {.name = name,
            .grid = {{ceil_div(padded_rows(problem, tiling), rows), 1, 1, problem.batch * problem.kv_heads}},
            .roles = {{.warps = backward_row_threads / warp_threads, .prologue = std::move(actions)}}};
  }

  /// Some lanes share a row, with a packet each. They make its terms, and clear its sums.
  Launch prepare(const CompiledCode& code) const {
    const int lanes = backward_geometry(problem, tiling).padded_dim / packet_values;
    const Count rows = backward_row_threads / lanes;
    const Count warp_rows = warp_threads / lanes;
    const Side down = tiled(rows, Affine::x);
    const auto whole_rows = [&](const char* array) {
      return Access{.array = array, .box = {head, down, row}, .request = RequestShape{warp_rows, problem.head_dim}};
    };
    const Access log_sums{
        .array = "log_sums", .box = {head, down}, .width_bytes = 4, .request = RequestShape{1, warp_rows}};
    const Access terms{.array = "row_terms",
                       .box = {head, tiled(rows * terms_of_a_row, Affine::x)},
                       .width_bytes = 8,
                       .request = RequestShape{1, warp_rows * terms_of_a_row}};
    const double real_rows = 1.0 * problem.seq_q / round_up(problem.seq_q, tiling.tile_m);
    return launch("backward_prepare", rows,
                  {{.loads = {whole_rows("out"), whole_rows("out_gradient")}, .work = code("thread")},
                   {.loads = {log_sums}, .work = code("products", real_rows)},
                   {.work = {.shuffles = std::log2(lanes), .chains = 1},
                    .stores = {{"q_sums", {head, tiled(rows * problem.head_dim, Affine::x)}}, terms}}});
  }

  /// Each warp rounds one fragment of the sums.
  Launch finish(const CompiledCode& code) const {
    const Count rows = Count{backward_row_threads} * fragment_values / problem.head_dim;
    const Access gradient{.array = "q_gradient",
                          .box = {head, tiled(rows, Affine::x), row},
                          .width_bytes = 8,
                          .request = RequestShape{fragment_side / 2, fragment_side}};
    return launch("backward_finish", rows,
                  {{.loads = {{"q_sums", {head, tiled(rows * problem.head_dim, Affine::x)}}}, .work = code("thread")},
                   {.work = {.shuffles = 2}, .stores = {gradient}}});
  }
};

/// x runs over the key tiles, y over the splits and w over the KV heads. The steps are numbered as if the query heads
/// of a KV head took turns at each query tile.
struct MainBackward {
  const AttentionProblem& problem;
  const BackwardTiling& tiling;
  const CompiledCode& code;
  BackwardGeometry block = backward_geometry(problem, tiling);
  Mask mask = Mask::of(problem);
  Count group = problem.heads / problem.kv_heads;
  Count first_query = mask.causal ? std::max<Count>(mask.seq_q - mask.seq_kv, 0) / tiling.tile_m * tiling.tile_m : 0;
  Side head{1, Affine::w};
  double down = 1.0 * block.warp_n / fragment_side;  ///< a warp's scores, in fragments
  double across = 1.0 * tiling.tile_m / block.sharers / fragment_side;
  double scores = down * across * fragment_values;

  Grid grid(int splits) const {
    Grid tiles{.tiles = {ceil_div(problem.seq_kv, tiling.tile_n), splits, 1, problem.batch * problem.kv_heads},
               .steps = {.count = ceil_div(problem.seq_q - first_query, tiling.tile_m) * group, .split = splits > 1}};
    checked_product("tiles", {tiles.tiles[0], splits, tiles.tiles[3]});
    if (!mask.causal) return tiles;
    const Affine diagonal = Affine(mask.seq_q - mask.seq_kv - first_query) + Affine(Affine::x, tiling.tile_n);
    tiles.steps.from = {{diagonal, tiling.tile_m}};
    if (mask.window > 0) tiles.steps.to = {{diagonal + (tiling.tile_n + mask.window - 1), tiling.tile_m}};
    tiles.steps.unit = group;
    return tiles;
  }

  /// Of a mean block. A plan gives a step to every tile, also to keys that have left every window and to empty splits.
  double real_steps() const {
    const TileGrid unsplit = tile_grid_of(grid(1));
    const auto key_tiles = static_cast<double>(unsplit.extent[0]);
    const Count unseen_tiles = mask.keys(0, 1).begin / tiling.tile_n;
    const double fewest = 1.0 * mask.pairs() * group / tiling.tile_m / tiling.tile_n / key_tiles;
    return std::max(classify(unsplit).mean_steps - unseen_tiles / key_tiles, fewest) / tiling.splits;
  }

  Access rows_of(const char* array, const Side& rows) const {
    return {array, {head, rows, {block.padded_dim}}, AccessInstruction::cp_async};
  }

  /// A step's part of an array with so many values for each query.
  Side of_step(Count values) const {
    return {tiling.tile_m * values,
            Affine(first_query * group * values) + Affine(Affine::step, tiling.tile_m * values)};
  }

  /// Of two tiles with so many rows.
  Work copies(int rows) const { return code("copy", 2.0 * rows * block.padded_dim / packet_values / block.threads); }

  /// So many 16x16x16 matmuls, from so many fragments in shared memory.
  Work matmuls(double count, double fragments) const {
    return shared_accesses(fragments, 4) + code("fragment", fragments) + mma_work(problem.dtype, 2 * count);
  }

  /// The scores and the gradients of the weights. Each chunk of queries reads the warp's keys again.
  Work score_work() const {
    const double depth = 1.0 * problem.head_dim / fragment_side;
    const double chunks = across * fragment_side / block.chunk_m;
    return matmuls(2 * depth * down * across, 2 * depth * (chunks * down + across));
  }

  /// The weights and the gradients of the scores, and from those the gradients of V and K. Both go to shared memory if
  /// a partner needs them, and otherwise only the second.
  Work key_work() const {
    const double columns = 1.0 * block.warp_dim / fragment_side;
    const double partners = block.sharers - 1;
    const double depth = block.sharers * across;
    return code("score", scores) + Work{.special = scores, .barriers = partners} +
           shared_accesses(2 * across + 4 * down * depth, 1) +
           matmuls(2 * depth * columns * down, 2 * (depth * columns + partners * across * down));
  }

  Work query_work() const {
    const double rows = 1.0 * block.q_warp_m / fragment_side;
    const double columns = 1.0 * block.q_warp_dim / fragment_side;
    const double depth = 1.0 * tiling.tile_n / fragment_side;
    return matmuls(depth * rows * columns, depth * (rows + columns));
  }

  /// The atomics hold the warps up, because they take the same queue as the loads from shared memory.
  std::vector<Action> step(double real_share) const {
    std::vector<Action> actions{
        {.takes = "stages",
         .loads = {rows_of("q", of_step(1)),
                   rows_of("out_gradient", of_step(1)),
                   {"row_terms", {head, of_step(terms_of_a_row)}, AccessInstruction::cp_async}},
         .work = code("step") + copies(tiling.tile_m) + Work{.barriers = 1},
         .fills = "stages"},
        {.work = score_work()},
        {.work = key_work()},
        {.work = query_work(), .stores = {{"q_sums", {head, of_step(problem.head_dim)}, AccessInstruction::atomic}}}};
    for (Action& action : actions) action.work = real_share * action.work;
    for (Access& load : actions.front().loads) load.passes = real_share;
    return actions;
  }

  Launch launch(int sms) const {
    Launch main{.name = "backward_mma",
                .grid = grid(tiling.splits),
                .registers = block.register_cap,
                .shared_bytes = block.shared_bytes,
                .buffers = {{"keys", 1}, {"stages", tiling.stages - 1}}};
    const double mean_steps = classify(tile_grid_of(main.grid)).mean_steps;
    const double real = std::min(real_steps(), mean_steps);
    const double edges = (mask.causal ? 1 : 0) + (mask.window > 0 ? 1 : 0);
    const double masked_steps = std::min(edges * group * ceil_div(tiling.tile_n, tiling.tile_m) / tiling.splits, real);
    const Side keys = tiled(tiling.tile_n, Affine::x);
    const bool split = tiling.splits > 1;
    Access result{split ? "partials" : "kv_gradients", {tiled(2, Affine::w), keys, {problem.head_dim}}};
    if (split) result.box.insert(result.box.begin(), {1, Affine::y});

    // Where each SM has a block or two, the launch lasts as long as those whose steps are real.
    const double on_an_sm = 1.0 * tile_grid_of(main.grid).tiles() / sms;
    Role role{.warps = tiling.warps, .loop = step(std::clamp(1 / on_an_sm, real / mean_steps, 1.0))};
    role.prologue = {{.loads = {rows_of("k", keys), rows_of("v", keys)},
                      .work = code("tile") + copies(tiling.tile_n),
                      .fills = "keys"},
                     {.takes = "keys"}};
    role.epilogue = {{.work = code("masked_score", masked_steps * scores) + Work{.barriers = 1}},
                     fragment_store(std::move(result), split ? DType::fp32 : problem.dtype,
                                    2.0 * block.warp_n * block.warp_dim / warp_threads, true, code)};
    main.roles.push_back(std::move(role));
    return main;
  }
};

}  // namespace

Plan mma_backward_plan(const AttentionProblem& problem, const BackwardTiling& tiling, int sms,
                       const InstructionCounts& counts) {
  Plan plan{.name = "backward_mma", .flops = backward_flops(problem)};
  for (const char* name : {"q", "out", "out_gradient", "q_gradient"})
    plan.arrays.push_back(query_array(name, problem.dtype, problem));
  for (const char* name : {"k", "v"}) plan.arrays.push_back(key_array(name, problem));
  const Count heads = problem.batch * problem.kv_heads;
  const Count rows = padded_rows(problem, tiling);
  checked_product("elements", {heads, rows, problem.head_dim});
  checked_product("elements", {tiling.splits, 2, heads, problem.seq_kv, problem.head_dim});
  plan.arrays.push_back(array_of("log_sums", DType::fp32, {heads, problem.heads / problem.kv_heads * problem.seq_q}));
  plan.arrays.push_back(array_of("row_terms", DType::fp32, {heads, rows * terms_of_a_row}));
  plan.arrays.push_back(array_of("q_sums", DType::fp32, {heads, rows * problem.head_dim}));
  plan.arrays.push_back(array_of("kv_gradients", problem.dtype, {2 * heads, problem.seq_kv, problem.head_dim}));

  const RowLaunches passes{problem, tiling};
  plan.launches.push_back(passes.prepare(counts["backward_prepare"]));
  plan.launches.push_back(MainBackward{problem, tiling, counts["backward_mma"]}.launch(sms));
  plan.launches.push_back(passes.finish(counts["backward_finish"]));
  if (tiling.splits == 1) return plan;
  plan.arrays.push_back(
      array_of("partials", DType::fp32, {tiling.splits, 2 * heads, problem.seq_kv, problem.head_dim}));
  add_split_reduction("partials", "kv_gradients", {tiling.splits}, {}, counts, plan);
  return plan;
}

}  // namespace tilecast
