#include <algorithm>

#include "ops/gemm/cublas.hpp"

// The older kernels keep the partial sums of a 16-bit result in 16 bits, or add them up in the result itself.
namespace tilecast {
namespace {

// Where the library's picks change from one way to the next.
constexpr double most_wide_partials = 4 << 20;
constexpr double most_partials = 6 << 20;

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

}  // namespace

Lowered lower_with_own_splits(const GemmKernel& kernel, const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  auto [plan, notes] = gemm_facts(kernel, request);
  const DType type = output_type(problem);
  if (kernel.splits > 1 && kernel.copy != CopyPath::bulk && facts(type).bits == 16) {
    const double partials = 1.0 * kernel.splits * problem.batch * problem.m * problem.n;
    if (partials > most_partials && problem.chain.empty()) {
      sum_in_place(kernel, plan);
    } else if (kernel.copy == CopyPath::asynchronous || partials > most_wide_partials) {
      for (Array& array : plan.arrays) {
        if (array.name == "partials" || array.view_of == "partials") array.dtype = name(type);
      }
    }
  }
  return priced(std::move(plan), notes, request);
}

}  // namespace tilecast
