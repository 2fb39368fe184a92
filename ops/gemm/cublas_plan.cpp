#include <algorithm>

#include "model/plan/occupancy.hpp"
#include "ops/gemm/cublas.hpp"
#include "ops/gemm/cublas_heuristic.hpp"
#include "ops/gemm/geometry.hpp"

// Where cuBLAS's kernels differ from other libraries' of their kind.
namespace tilecast {
namespace {

// Where the library's picks change from one way to the next.
constexpr double most_wide_partials = 4 << 20;
constexpr double most_partials = 6 << 20;

/// As many empty tiles as load one SM as the spare blocks do.
void pad_grid(const Hardware& hardware, Launch& launch) {
  auto& [along_m, along_n, splits, batch] = launch.grid.tiles;
  const Count others = along_m * splits * batch;
  const int threads = launch.threads.value();
  const int registers = std::min(launch.registers, register_limit(threads, hardware));
  const int held = occupancy({threads, registers, launch.shared_bytes}, hardware).blocks_per_sm;
  const Count even = ceil_div(others * along_n, hardware.sm.count);
  if (even < held && crowded_blocks(along_n, others, held, hardware.sm.count) > even)
    along_n = even * hardware.sm.count / others + 1;
}

/// Each split waits for a lock of its tile, reads what the one before has written, and adds its own sums.
void sum_in_place(const GemmKernel& kernel, Plan& plan) {
  plan.launches.pop_back();
  std::erase_if(plan.arrays, [](const Array& array) { return array.name == "partials" || !array.view_of.empty(); });
  Launch& launch = plan.launches.front();
  Access& store = access_to("partials", launch);
  store.array = "c";
  store.box.erase(store.box.begin());
  Access load = store;
  load.passes = 1 - 1.0 / kernel.splits;
  std::vector<Action>& epilogue = launch.roles.back().epilogue;
  epilogue.insert(epilogue.begin(), {.loads = {std::move(load)}});
  launch.cleared_bytes = register_bytes * launch.grid.tiles[0] * launch.grid.tiles[1] * launch.grid.tiles[3];
}

/// The summing launch asks for all the splits of an element before it waits for any.
void sum_at_once(int splits, Launch& summing) {
  Action& action =
      *std::ranges::find_if(summing.roles.front().prologue, [](const Action& each) { return !each.loads.empty(); });
  action.loads.front().box.front() = {splits};
  action.work = {.fma = 1.0 * splits * split_reduce_elements};
  action.repeat = 1;
}

/// The older kernels keep the partial sums of a 16-bit result in 16 bits, or add them up in the result itself.
void add_up_splits(const GemmKernel& kernel, const GemmProblem& problem, Plan& plan) {
  sum_at_once(kernel.splits, plan.launches.back());
  const DType type = output_type(problem);
  if (kernel.copy == CopyPath::bulk || facts(type).bits != 16) return;
  const double partials = 1.0 * kernel.splits * problem.batch * problem.m * problem.n;
  if (partials > most_partials && problem.chain.empty()) return sum_in_place(kernel, plan);
  if (kernel.copy != CopyPath::asynchronous && partials <= most_wide_partials) return;
  for (Array& array : plan.arrays) {
    if (array.name == "partials" || array.view_of == "partials") array.dtype = name(type);
  }
}

}  // namespace

Lowered lower_cublas_kernel(const GemmKernel& kernel, const Request<GemmProblem>& request) {
  auto [plan, notes] = gemm_facts(kernel, request);
  // Its edge tiles show none of the time that TMA takes to fill in zeros.
  if (kernel.copy == CopyPath::bulk) {
    for (const char* operand : {"a", "b"}) access_to(operand, plan.launches.front()).clipped = true;
  }
  if (pads_its_grid(kernel.family)) pad_grid(request.hardware, plan.launches.front());
  if (kernel.splits > 1) add_up_splits(kernel, request.problem, plan);
  return priced(std::move(plan), notes, request);
}

}  // namespace tilecast
