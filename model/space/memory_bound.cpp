#include "model/memory/lowering.hpp"
#include "model/space/spaces.hpp"

namespace tilecast {

ScheduleSpace simt_elementwise_space(const Request& /*request*/) {
  return {{dimension_of(&Schedule::warps, {8, 4, 16, 2, 1})}};
}

// The threads of a row decide how much of it they can hold, so `tile_n` follows.
ScheduleSpace simt_rowwise_space(const Request& request) {
  return {{tile_sides(&Schedule::tile_m, 1, 256, request.problem.rows),
           dimension_of(&Schedule::warps, {4, 8, 16, 32, 2, 1})}};
}

ScheduleSpace transpose_space(const Request& request) {
  return {{tile_sides(&Schedule::tile_m, 32, 128, request.problem.rows),
           tile_sides(&Schedule::tile_n, 32, 128, request.problem.cols),
           dimension_of(&Schedule::warps, {8, 4, 16, 32, 2, 1})}};
}

}  // namespace tilecast
