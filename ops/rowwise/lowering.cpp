#include "ops/rowwise/lowering.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "ops/shared/facts.hpp"

namespace tilecast {
namespace {

constexpr std::array row_parameters{"weight", "bias"};

std::span<const char* const> parameters_of(Kernel kernel) {
  return std::span(row_parameters).first(kernel == ops::layernorm ? 2 : kernel == ops::rmsnorm ? 1 : 0);
}

/// The usual count for each element: the reductions' and the output's operations.
int flops_per_element(Kernel kernel) { return kernel == ops::layernorm ? 7 : kernel == ops::softmax ? 5 : 4; }

/// The passes of a library's kernel over the rows of one block.
struct LibraryRows {
  const RowKernel& kernel;
  const RowwiseProblem& problem;
  const CompiledCode& code;
  const Tuning& tuning;
  int bytes = facts(problem.dtype).bits / 8;
  double rows_in_turn = 1.0 * kernel.rows * kernel.lanes / kernel.block.threads;
  Count warp_span = Count{std::min(kernel.lanes, warp_threads)} * kernel.vector;
  double elements = rows_in_turn * round_up(problem.cols, warp_span) / kernel.lanes;  ///< of a mean thread

  Count span(int in_flight) const { return Count{kernel.lanes} * kernel.vector * in_flight; }

  /// What whole spans leave of a row goes one access at a time.
  Count rounds(int in_flight) const {
    if (kernel.leftover_vector == 0) return ceil_div(problem.cols, span(in_flight));
    return problem.cols / span(in_flight) +
           ceil_div(problem.cols % span(in_flight), Count{kernel.lanes} * kernel.leftover_vector);
  }

  Access part(const char* array, int in_flight) const {
    const Count size = round_up(kernel.leftover_vector == 0 ? std::min(span(in_flight), problem.cols)
                                                            : ceil_div(problem.cols, rounds(in_flight)),
                                warp_span);
    return {.array = array,
            .box = {tiled(kernel.rows, Affine::x), rounds(in_flight) > 1 ? tiled(size, Affine::i) : Side{size}},
            .width_bytes = bytes * kernel.vector,
            .request = RequestShape{std::max(warp_threads / kernel.lanes, 1), warp_span}};
  }

  /// Each pass has an equal share of the work on the elements.
  Work pass_work() const {
    const double held = rows_in_turn * round_up(problem.cols, span(kernel.in_flight)) / kernel.lanes;
    Work work = code("element", elements) + code("conversion", bytes < 4 ? elements : 0) +
                code("padding", held - elements) +
                Work{.alu = tuning.result_ops * elements, .special = kernel.special_ops * elements};
    work.serial = (tuning.element_waits + (bytes < 4 ? tuning.conversion_waits : tuning.wide_waits)) * rows_in_turn *
                  kernel.vector * ceil_div(problem.cols, span(1));
    if (kernel.kept == RowStore::shared) work = work + shared_accesses(kernel.passes * elements / kernel.vector, 4);
    return 1.0 / kernel.passes * work;
  }

  Action pass(bool first, bool last) const {
    const int in_flight = first ? kernel.in_flight : kernel.later_in_flight;
    Action action{.repeat = 1.0 * rounds(in_flight)};
    if (first || kernel.kept == RowStore::global) action.loads.push_back(part("in", in_flight));
    if (!first || last || action.repeat > 1) action.work = 1 / action.repeat * pass_work();
    if (!last || !kernel.writes) return action;
    for (const char* array : parameters_of(problem.kernel)) {
      Access& parameter = action.loads.emplace_back(part(array, in_flight));
      parameter.box.erase(parameter.box.begin());
    }
    action.stores.push_back(part("out", in_flight));
    return action;
  }

  /// The warps of a block meet in shared memory, where one of them goes on.
  Work reductions() const {
    const bool meet = kernel.lanes > warp_threads;
    const double shuffles = rows_in_turn * std::log2(std::min(kernel.lanes, warp_threads));
    return 1.0 * kernel.reductions *
           Work{.shared = meet ? 2.0 : 0, .shuffles = shuffles, .barriers = meet ? 3.0 : 0, .chains = rows_in_turn};
  }

  Launch launch() const {
    Role role{.warps = kernel.block.threads / warp_threads};
    std::vector<Action>& actions = role.prologue;
    actions.push_back({.work = code("thread")});
    actions.push_back(pass(true, kernel.passes == 1));
    if (kernel.passes > 1 && actions.back().repeat == 1) actions.push_back({.work = pass_work()});
    for (int later = 2; later < kernel.passes; ++later) actions.push_back(pass(false, false));
    if (kernel.reductions > 0) actions.push_back({.work = reductions() + Work{.serial = tuning.end_waits}});
    if (kernel.passes > 1) actions.push_back(pass(false, true));
    Launch whole{.name = std::string(kernel.code),
                 .grid = {{ceil_div(problem.rows, kernel.rows), 1, 1, 1}},
                 .registers = kernel.block.registers,
                 .shared_bytes = kernel.block.shared_bytes};
    whole.roles.push_back(std::move(role));
    add_unseen_start(tuning, whole);
    return whole;
  }
};

}  // namespace

Count row_flops(const RowwiseProblem& problem) {
  return checked_product("operations", {problem.rows, problem.cols, flops_per_element(problem.kernel)});
}

Lowered lower_rows(std::string_view family, std::initializer_list<RowKernel> kernels,
                   const Request<RowwiseProblem>& request) {
  const RowwiseProblem& problem = request.problem;
  Plan plan{.name = std::string(name(problem.kernel)), .flops = row_flops(problem)};
  for (const char* array : {"in", "out"})
    plan.arrays.push_back(array_of(array, problem.dtype, {problem.rows, problem.cols}));
  for (const char* array : parameters_of(problem.kernel))
    plan.arrays.push_back(array_of(array, problem.dtype, {problem.cols}));
  for (const RowKernel& kernel : kernels)
    plan.launches.push_back(
        LibraryRows{kernel, problem, request.fitted.counted[kernel.code], request.fitted[family]}.launch());
  const RowKernel& last = *std::prev(kernels.end());
  const Count padded_cols = round_up(problem.cols, Count{last.lanes} * last.vector * last.later_in_flight);
  return priced(std::move(plan),
                {{.tile_m = last.rows, .warps = last.block.threads / warp_threads},
                 1.0 * problem.rows / round_up(problem.rows, last.rows) * problem.cols / padded_cols,
                 static_cast<int>(kernels.size()) - 1,
                 0,
                 family},
                request);
}

}  // namespace tilecast
