#include "ops/conv/pool.hpp"

#include <utility>

#include "ops/conv/geometry.hpp"

namespace tilecast {

// A thread makes one chunk of results, in accesses as wide as the channels allow.
void add_pool_launch(const ResultShape& windows, const std::string& in, const std::string& out,
                     const InstructionCounts& counts, Plan& plan) {
  const int width = gemm_copy_bytes({.dtype = windows.type, .k = windows.columns});
  const Count results = Count{pool_threads} * chunk_bytes / whole_bytes(windows.type);
  Role role{.warps = pool_threads / warp_threads};
  role.prologue = {
      {.loads = {{.array = in, .box = {tiled(pool_window * results, Affine::x), {}}, .width_bytes = width}},
       .work = counts["conv_pool"]("access", 1.0 * chunk_bytes / width)},
      {.stores = {{.array = out, .box = {tiled(results, Affine::x), {}}, .width_bytes = width}}}};
  plan.launches.push_back({.name = "conv_pool",
                           .grid = {{ceil_div(windows.rows / pool_window * windows.columns, results), 1, 1, 1}},
                           .roles = {std::move(role)}});
}

}  // namespace tilecast
