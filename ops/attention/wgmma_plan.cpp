#include "ops/attention/wgmma_plan.hpp"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "model/plan/steps.hpp"
#include "ops/attention/arrays.hpp"
#include "ops/attention/lowering.hpp"

namespace tilecast {
namespace {

/// Barriers, counters and coordinates: each instruction waits for the one before.
constexpr Work in_one_chain{.chains = 1};

/// The main launch. x runs over the blocks of a cluster, then the slabs of a KV head, then the spans. y runs over the
/// KV heads of a section, and w over the sections.
struct WgmmaAttention {
  const AttentionProblem& problem;
  const WgmmaAttentionTiling& tiling;
  const CompiledCode& code;
  Count section_heads = 1;
  WgmmaAttentionGeometry block = wgmma_attention_geometry(problem, tiling);
  Mask mask = Mask::of(problem);
  Count first_key = mask.keys(0, 1).begin / tiling.tile_n * tiling.tile_n;
  Count span_rows = Count{tiling.tile_m} * tiling.cluster.m;
  Side head{1, Affine(Affine::y) + Affine(Affine::w, section_heads)};
  double scores = tiling.tile_n / 2.0;  ///< of a thread
  double outputs = problem.head_dim / 2.0;

  /// Spans run backwards, so that under a causal mask the longest start first. A packed tile has every query.
  Grid grid() const {
    const Count kv_heads = problem.batch * problem.kv_heads;
    const Count equally_long = block.slabs / kv_heads * tiling.cluster.m;
    checked_product("tiles", {block.spans, equally_long, kv_heads});
    Grid tiles{.tiles = {block.spans * equally_long, section_heads, 1, kv_heads / section_heads},
               .steps = {ceil_div(problem.seq_kv - first_key, tiling.tile_n)},
               .cluster_blocks = tiling.cluster.m,
               .persistent = tiling.persistent};
    if (section_heads > 1) tiles.raster_group = equally_long;
    if (block.packed || !mask.causal) return tiles;
    const Affine diagonal =
        Affine((block.spans - 1) * span_rows + mask.seq_kv - mask.seq_q - first_key) + Affine(Affine::x, -span_rows);
    tiles.steps.to = {{diagonal + span_rows, tiling.tile_n}};
    if (mask.window > 0) tiles.steps.from = {{diagonal + (1 - mask.window), tiling.tile_n}};
    tiles.steps.neighbours = equally_long;
    return tiles;
  }

  Access query_rows(const char* array, DType type, int box_rows) const {
    return {.array = array,
            .box = {head, tiled(tiling.tile_m, Affine::x), {problem.head_dim}},
            .instruction = AccessInstruction::tma,
            .request = RequestShape{box_rows, line_bytes / whole_bytes(type)}};
  }

  Access key_rows(const char* array, bool transposed) const {
    const Side keys{tiling.tile_n, Affine(first_key) + Affine(Affine::step, tiling.tile_n)};
    const Side row{problem.head_dim};
    Access load{.array = array,
                .box = {head, transposed ? row : keys, transposed ? keys : row},
                .instruction = AccessInstruction::tma,
                .multicast = tiling.cluster.m};
    if (transposed && tiling.tile_n % line_bytes != 0) load.request = {problem.head_dim, line_bytes / 2};
    return load;
  }

  /// One thread of the role finds the tiles and asks for all the loads.
  void add_loads(Role& role) const {
    const double share = 1.0 / role.warps;
    const Work request = code(tiling.specialize ? "request" : "own_request", share) + in_one_chain;
    const bool transposed = problem.dtype == DType::fp8;
    role.prologue.insert(role.prologue.begin(), {.loads = {query_rows("q", problem.dtype, attention_group_rows)},
                                                 .work = code("locate", share) + in_one_chain,
                                                 .fills = "queries"});
    role.loop.push_back({.loads = {key_rows("k", false)}, .work = request, .fills = "keys"});
    role.loop.push_back(
        {.loads = {key_rows(transposed ? "transposed_v" : "v", transposed)}, .work = request, .fills = "values"});
  }

  /// Without a producer, the compiler keeps the operands' descriptors out of the uniform registers.
  Work matmul(Count width, Count depth, bool a_in_registers) const {
    const int slice = sector_bytes / whole_bytes(problem.dtype);
    const double count = 1.0 * depth / slice;
    return code(tiling.specialize ? "wgmma" : "divergent_wgmma", count) +
           Work{.matrix = MatrixWork{.instruction = MatrixInstruction::wgmma,
                                     .dtype = std::string(name(problem.dtype)),
                                     .shape = {attention_group_rows, static_cast<int>(width), slice},
                                     .count = count,
                                     .a_in_registers = a_in_registers}};
  }

  /// The steps of a mean tile in which a warp hides scores: from its own edge of the mask to that of the span.
  double masked_steps(double mean_steps) const {
    if (!mask.causal) return mask.seq_kv % tiling.tile_n != 0 ? 1 : 0;
    const auto at_an_edge = [&](Count offset) {
      const Count aligned_to = std::gcd(std::gcd(span_rows, Count{tiling.tile_n}), offset);
      const Count beyond_edge = std::max<Count>(std::min(span_rows, mask.seq_q) - aligned_to, 0);
      return std::min(1 + beyond_edge / 2.0 / tiling.tile_n, mean_steps);
    };
    const Count diagonal = mask.seq_kv - mask.seq_q;
    return at_an_edge(diagonal) + (mask.window > 0 ? at_an_edge(diagonal - mask.window) : 0);
  }

  /// The exponentials wait for the maxima. With `overlap`, they run beside the second matmul of the step before.
  std::vector<Action> step() const {
    const Work turn{.barriers = tiling.specialize && block.groups > 1 ? 1.0 : 0};
    const Work exponentials{.fma = 2 * scores, .special = scores};
    const Work packing{.alu = scores / 2};
    const Work weighing = matmul(problem.head_dim, tiling.tile_n, true);
    std::vector<Action> actions{
        {.takes = "keys", .work = matmul(tiling.tile_n, problem.head_dim, block.queries_in_registers) + turn},
        {.work = code("fade", outputs) + Work{.alu = scores, .chains = 4}}};
    if (block.overlap) {
      actions.push_back({.takes = "values", .work = weighing + exponentials});
      actions.push_back({.work = packing});
    } else {
      actions.push_back({.work = exponentials + packing});
      actions.push_back({.takes = "values", .work = weighing});
    }
    actions.push_back({.work = code("step") + in_one_chain});
    return actions;
  }

  /// The warpgroups that compute. Without a producer they keep in step, since the first waits for all to free a stage.
  Role consumers(double mean_steps) const {
    Role role{.name = "consumers",
              .warps = attention_group_warps * (tiling.specialize ? 1 : block.groups),
              .copies = tiling.specialize ? block.groups : 1,
              .loop = step()};
    role.prologue = {{.takes = "queries"}};
    const double masked = masked_steps(mean_steps);
    const double query_fragments =
        block.queries_in_registers ? outputs * whole_bytes(problem.dtype) / widest_access_bytes : 0;
    std::vector<Action>& turning = tiling.persistent ? role.epilogue : role.prologue;
    if (masked + query_fragments > 0)
      turning.push_back({.work = code("masked_score", masked * scores) + shared_accesses(query_fragments, 4)});
    // A group turns to its next tile before it stores the last. Three shuffles spread that tile's place over a warp,
    // and four find its first maxima.
    role.epilogue.push_back({.work = code("tile") + Work{.shared = 1, .shuffles = 3 + 4} + in_one_chain});
    role.epilogue.push_back(
        {.work = code("result", outputs) + shared_accesses(outputs / 8, 4) +
                 Work{.special = 2, .shuffles = 4, .barriers = 1},
         .stores = {query_rows("out", output_type(problem), attention_group_rows / attention_group_warps)},
         .frees = {"queries"}});
    return role;
  }

  Launch launch() const {
    Launch main{.name = "attention_wgmma",
                .grid = grid(),
                .threads = block.threads,
                .registers = block.launch_registers,
                .shared_bytes = block.shared_bytes,
                .buffers = {{"queries", attention_query_slots}, {"keys", tiling.stages}, {"values", tiling.stages}}};
    if (tiling.specialize) main.roles.push_back({.name = "producer", .warps = 1});
    main.roles.push_back(consumers(classify(tile_grid_of(main.grid)).mean_steps));
    add_loads(main.roles.front());
    return main;
  }
};

/// Each thread turns blocks of 16 keys by 4 dimensions, which it reads from shared memory word by word.
Launch value_transpose(const AttentionProblem& problem, const CompiledCode& code) {
  const Side head{1, Affine::y};
  const Side keys = tiled(value_transpose_keys, Affine::x);
  const Side row{problem.head_dim};
  const Count bytes = value_transpose_keys * problem.head_dim;
  const double packets = 1.0 * bytes / widest_access_bytes / value_transpose_threads;
  Role role{.warps = value_transpose_threads / warp_threads};
  role.prologue = {{.loads = {{"v", {head, keys, row}}}, .work = code("thread")},
                   {.work = shared_accesses(packets, 4) + Work{.barriers = 1}},
                   {.work = code("packet", packets) + shared_accesses(4 * packets, 1),
                    .stores = {{"transposed_v", {head, row, keys}}}}};
  return {.name = "attention_transpose_values",
          .grid = {{ceil_div(problem.seq_kv, value_transpose_keys), problem.batch * problem.kv_heads, 1, 1}},
          .shared_bytes = bytes,
          .roles = {std::move(role)}};
}

}  // namespace

Plan wgmma_attention_plan(const AttentionProblem& problem, const WgmmaAttentionTiling& tiling, int sm_count,
                          const InstructionCounts& counts) {
  Plan plan{.name = "attention_wgmma",
            .arrays = {query_array("q", problem.dtype, problem), key_array("k", problem), key_array("v", problem),
                       query_array("out", output_type(problem), problem)},
            .flops = attention_flops(problem)};
  if (problem.dtype == DType::fp8) {
    plan.arrays.push_back(
        array_of("transposed_v", problem.dtype,
                 {problem.batch * problem.kv_heads, problem.head_dim, transposed_value_pitch(problem)}));
    plan.launches.push_back(value_transpose(problem, counts["attention_transpose_values"]));
  }
  const WgmmaAttention kernel{problem, tiling, counts["attention_wgmma"],
                              attention_section_heads(problem, tiling, sm_count)};
  plan.launches.push_back(kernel.launch());
  return plan;
}

}  // namespace tilecast
