#include "ops/gemm/frame.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <tuple>

#include "ops/gemm/geometry.hpp"
#include "ops/gemm/storage.hpp"

namespace tilecast {
namespace {

bool has_bias(const GemmProblem& problem) { return count_inputs(problem.chain, SecondInput::row) > 0; }

bool has_residual(const Chain& chain) { return count_inputs(chain, SecondInput::array) > 0; }

Count tiles_along(Count size, int side, int cluster_side) { return round_up(ceil_div(size, side), cluster_side); }

/// Of so many elements along k, those that A stores.
Count stored_of(Count depth, const GemmProblem& problem) { return problem.sparse ? ceil_div(depth, 2) : depth; }

void add_array(std::string_view array, DType type, std::initializer_list<Count> shape, Plan& plan) {
  Array& added = plan.arrays.emplace_back();
  added.name.append(array);
  added.dtype.append(name(type));
  added.shape = shape;
}

Access operand_access(const char* array, const Side& outer, bool along_k, const GemmFrame& frame,
                      AccessInstruction instruction, int width_bytes, Count kept) {
  Access access{array, std::vector<Side>(3), instruction, width_bytes};
  access.box[0].at.times[Affine::w] = 1;
  access.box[along_k ? 1 : 2] = outer;
  Side& depth = access.box[along_k ? 2 : 1];
  depth.size = depth.at.times[Affine::step] = kept;
  if (frame.splits > 1) depth.at.times[Affine::z] = kept * frame.steps();
  return access;
}

/// The loop over the splits is unrolled four times, and those that it leaves over go one by one.
void add_partial_loads(const std::string& partials, const Side& run, SplitSum sum, const CompiledCode& code,
                       std::vector<Action>& actions) {
  constexpr int unrolled = 4;
  const auto load = [&](Side layers, Side part, double splits, double repeat) {
    return Action{.loads = {{.array = partials, .box = {layers, part}, .width_bytes = 4}},
                  .work = code("split", splits),
                  .repeat = repeat};
  };
  const bool together = sum.summing == Summing::in_whole_rounds;
  const int halved = together ? 0 : sum.splits / unrolled * 2;
  const int whole = sum.splits - halved;
  const Count rounds = together ? whole / unrolled + whole % unrolled : whole;
  actions.push_back(load(rounds > 1 ? tiled(ceil_div(whole, rounds), Affine::i) : Side{whole}, run,
                         1.0 * whole / rounds, 1.0 * rounds));
  if (halved == 0) return;
  const Side half{run.size / 2, run.at + Affine(Affine::j, run.size / 2)};
  actions.push_back({.repeat = 1.0 * halved, .actions = {load({1, Affine(whole) + Affine(Affine::i)}, half, 0.5, 2)}});
}

}  // namespace

Work epilogue_work(const Chain& chain, double sums) {
  const auto pool = std::ranges::find(chain, Op::maxpool);
  return chain_work(chain_cost({chain.begin(), pool}), sums) +
         chain_work(chain_cost({pool, chain.end()}), sums / pool_window);
}

double GemmFrame::tile_efficiency() const {
  return 1.0 * problem.m / (tiles_along(problem.m, tile_m, cluster.m) * tile_m) * problem.n /
         (tiles_along(problem.n, tile_n, cluster.n) * tile_n);
}

Plan GemmFrame::plan(std::string name) const {
  const auto& [batch, m, n, k] = std::tie(problem.batch, problem.m, problem.n, problem.k);
  const Count along_m = tiles_along(m, tile_m, cluster.m);
  const Count along_n = tiles_along(n, tile_n, cluster.n);
  checked_product("tiles", {along_m, along_n, splits, batch});
  Plan plan{.name = name, .flops = checked_product("operations", {2, batch, m, n, k})};
  plan.arrays.reserve(6);
  const Count stored_k = stored_of(k, problem);
  const bool turns_a = a_transposed(problem.layout);
  const bool turns_b = b_transposed(problem.layout);
  add_array("a", problem.dtype, {batch, turns_a ? stored_k : m, turns_a ? m : stored_k}, plan);
  add_array("b", weight_type(problem), {batch, turns_b ? n : k, turns_b ? k : n}, plan);
  if (splits > 1) add_array("partials", DType::fp32, {splits, batch, m, n}, plan);
  add_array("c", output_type(problem),
            {batch, m / rows_for_a_result(problem.chain), n / columns_for_a_result(problem.chain)}, plan);
  if (has_residual(problem.chain)) add_array("residual", output_type(problem), {batch, m, n}, plan);
  if (has_bias(problem)) add_array("bias", output_type(problem), {n}, plan);
  plan.launches.reserve(splits > 1 ? 2 : 1);
  Launch& launch = plan.launches.emplace_back();
  launch.name = std::move(name);
  launch.grid.tiles = {rasters_along_n ? along_n : along_m, rasters_along_n ? along_m : along_n, splits, batch};
  launch.grid.raster_group = group_m;
  launch.grid.steps.count = steps();
  launch.grid.cluster_blocks = cluster.blocks();
  return plan;
}

Access GemmFrame::a(AccessInstruction instruction, int width_bytes) const {
  Access access = operand_access("a", down(), !a_transposed(problem.layout), *this, instruction, width_bytes,
                                 stored_of(tile_k, problem));
  access.multicast = cluster.n;
  return access;
}

Access GemmFrame::b(AccessInstruction instruction, int width_bytes) const {
  Access access = operand_access("b", across(), b_transposed(problem.layout), *this, instruction, width_bytes, tile_k);
  access.multicast = cluster.m;
  return access;
}

void GemmFrame::pack_weights(Access& load, Plan& plan) const {
  const int columns = std::gcd(facts(problem.dtype).bits / facts(weight_type(problem)).bits, tile_n);
  std::ranges::find(plan.arrays, load.array, &Array::name)->shape = {problem.batch, ceil_div(problem.n, columns),
                                                                     problem.k * columns};
  load.box = operand_access("b", tiled(tile_n / columns, rasters_along_n ? Affine::x : Affine::y), true, *this,
                            load.instruction, load.width_bytes, Count{tile_k} * columns)
                 .box;
}

// They lie in the order in which the tiles read them.
void GemmFrame::add_side_loads(std::vector<Access>& loads, Plan& plan) const {
  const auto add = [&](const char* array, double bytes_each, Count rows, const Side& tile, Access load) {
    const auto bytes = static_cast<Count>(std::ceil(bytes_each * tile.size * tile_k));
    const auto all = static_cast<Count>(std::ceil(bytes_each * rows * problem.k));
    plan.arrays.push_back(array_of(array, DType::int8, {problem.batch, all}));
    Affine at = Affine(Affine::step, bytes) + Affine(Affine::z, splits > 1 ? bytes * steps() : 0);
    at.times[tile.at.times[Affine::x] != 0 ? Affine::x : Affine::y] = bytes * steps() * splits;
    load.array = array;
    load.box = {{1, Affine::w}, {bytes, at}};
    loads.push_back(std::move(load));
  };
  const double beside_a = a_element_bytes(problem) - element_bytes(problem.dtype) / (problem.sparse ? 2 : 1);
  const double beside_b = b_element_bytes(problem) - element_bytes(weight_type(problem));
  if (beside_a > 0) add(problem.sparse ? "a_indices" : "a_scales", beside_a, problem.m, down(), loads[0]);
  if (beside_b > 0) add("b_scales", beside_b, problem.n, across(), loads[1]);
}

Access GemmFrame::c() const {
  if (splits > 1) return {"partials", {{1, Affine::z}, {1, Affine::w}, down(), across()}};
  const Side rows = tiled(tile_m / rows_for_a_result(problem.chain), rasters_along_n ? Affine::y : Affine::x);
  const Side columns =
      tiled(ceil_div(tile_n, columns_for_a_result(problem.chain)), rasters_along_n ? Affine::x : Affine::y);
  return {"c", {{1, Affine::w}, rows, columns}};
}

void GemmFrame::add_result_scales(double accumulators, Plan& plan, std::vector<Action>& epilogue) const {
  if (!has_column_scales(problem)) return;
  Action& scaling = epilogue.emplace_back();
  const auto add = [&](const char* array, Count count, const Side& side) {
    plan.arrays.push_back(array_of(array, DType::fp32, {problem.batch, count}));
    scaling.loads.push_back({.array = array, .box = {{1, Affine::w}, side}, .width_bytes = 4});
    scaling.work.fma += accumulators;
  };
  add("column_scales", problem.n, across());
  if (problem.scaling == Scaling::row) add("row_scales", problem.m, down());
}

void GemmFrame::add_chain(double accumulators, double columns, int warps, std::vector<Action>& epilogue) const {
  if (splits > 1 || problem.chain.empty()) return;
  Action& chain = epilogue.emplace_back(Action{.work = epilogue_work(problem.chain, accumulators)});
  if (has_residual(problem.chain)) chain.loads.push_back({"residual", {{1, Affine::w}, down(), across()}});
  if (!has_bias(problem)) return;
  constexpr int fragment_columns = 8;
  chain.loads.push_back({.array = "bias",
                         .box = {across()},
                         .width_bytes = whole_bytes(output_type(problem)),
                         .request = RequestShape{1, fragment_columns},
                         .passes = columns * warps * fragment_columns / tile_n});
}

void GemmFrame::add_reduction(Summing summing, const InstructionCounts& counts, Plan& plan) const {
  add_split_reduction("partials", "c", {splits, summing}, problem.chain, counts, plan);
}

// A block takes a run of elements.
void add_split_reduction(const std::string& partials, const std::string& results, SplitSum sum, const Chain& chain,
                         const InstructionCounts& counts, Plan& plan) {
  const int splits = sum.splits;
  const CompiledCode& code = counts["gemm_reduce"];
  const Array out = *std::ranges::find(plan.arrays, results, &Array::name);
  const int window = rows_for_a_result(chain) * columns_for_a_result(chain);
  const Count elements = std::reduce(out.shape.begin(), out.shape.end(), Count{1}, std::multiplies{});
  plan.arrays.push_back(
      {.name = partials + "_flat", .dtype = "fp32", .shape = {splits, window * elements}, .view_of = partials});
  plan.arrays.push_back({.name = results + "_flat", .dtype = out.dtype, .shape = {elements}, .view_of = results});
  const Side run = tiled(Count{split_reduce_threads} * split_reduce_elements, Affine::x);
  const Side results_run = tiled(run.size / window, Affine::x);

  const int bytes = std::ranges::find(dtypes, out.dtype, &DTypeFacts::name)->bits / 8;
  Role role{.warps = split_reduce_threads / warp_threads};
  role.prologue.reserve(4);
  role.prologue.push_back({.work = code("block")});
  add_partial_loads(partials + "_flat", run, sum, code, role.prologue);
  if (count_inputs(chain, SecondInput::row) > 0) {
    const Count columns = std::min(out.shape.back(), results_run.size);
    role.prologue.push_back({.loads = {{.array = "bias",
                                        .box = {{columns, results_run.at, true}},
                                        .width_bytes = bytes,
                                        .passes = 1.0 * results_run.size / columns}}});
  }
  role.prologue.push_back({.work = epilogue_work(chain, split_reduce_elements)});
  if (has_residual(chain)) {
    plan.arrays.push_back(
        {.name = "residual_flat", .dtype = out.dtype, .shape = {window * elements}, .view_of = "residual"});
    role.prologue.back().loads.push_back({.array = "residual_flat", .box = {run}, .width_bytes = bytes});
  }
  role.prologue.back().stores.push_back({.array = results + "_flat", .box = {results_run}, .width_bytes = bytes});
  plan.launches.push_back({.name = "gemm_reduce", .grid = {{ceil_div(elements, results_run.size), 1, 1, 1}}});
  plan.launches.back().roles.push_back(std::move(role));
}

}  // namespace tilecast
