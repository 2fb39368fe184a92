#include <algorithm>
#include <cmath>

#include "ops/rowwise/geometry.hpp"
#include "ops/rowwise/lowering.hpp"
#include "ops/rowwise/operator.hpp"
#include "ops/shared/dimensions.hpp"
#include "ops/shared/own_kernels.hpp"

// Our softmax and norms.
namespace tilecast {

Lowered lower_simt_rowwise(const Request<RowwiseProblem>& request) {
  const RowwiseProblem& problem = request.problem;
  if (auto refusal = require_dtype("simt", problem.dtype, {DType::fp32, DType::fp16, DType::bf16})) return *refusal;
  const RowTiling tiling = row_tiling(problem, request.pinned);
  if (auto refusal = refusal_for("simt", rowwise_objection(problem, tiling))) return *refusal;
  const bool softmax = problem.kernel == ops::softmax;
  const bool aligned = rows_are_aligned(problem);
  const int width = packet_elements(problem.dtype);
  const Count rest = std::max<Count>(problem.cols - tiling.tile_n, 0);
  const Count round_cols = Count{tiling.lanes()} * width * 4;
  const Count rest_rounds = ceil_div(rest, round_cols);
  const int warps_in_row = tiling.lanes() / warp_threads;
  const double packets = 1.0 * problem.cols / (tiling.lanes() * width);
  PricedPlan plan =
      lower_rows({.family = softmax                            ? "own.softmax"
                            : problem.kernel == ops::layernorm ? "own.layernorm"
                                                               : "own.rmsnorm",
                  .block = {tiling.warps * warp_threads, rowwise_registers(problem, tiling), rowwise_shared_bytes},
                  .rows = tiling.tile_m,
                  .padded_cols = tiling.tile_n + rest_rounds * round_cols,
                  .rounds = 1.0 + rest_rounds,
                  .reread_cols = 1.0 * rest,
                  .reread_rounds = softmax ? rest_rounds : std::ceil(packets),
                  .special_ops = softmax ? 2 + 1.0 / width : 0,
                  .reduction_steps = std::log2(tiling.lanes()) + (warps_in_row > 1 ? 2 : 0),
                  .narrow = !aligned},
                 request);
  plan.schedule.tile_n = tiling.tile_n;
  return plan;
}

// The threads of a row decide how much of it they can hold, so `tile_n` follows.
ScheduleSpace simt_rowwise_space(const Request<RowwiseProblem>& request) {
  return {{tile_sides(&Schedule::tile_m, 1, 256, request.problem.rows),
           dimension_of(&Schedule::warps, {4, 8, 16, 32, 2, 1})}};
}

}  // namespace tilecast
