#include "model/own/wgmma_attention.hpp"

#include "model/own/wgmma_attention_geometry.hpp"
#include "model/space/spaces.hpp"

// The warps follow from the tile, and persistence and specialisation stay on.
namespace tilecast {

ScheduleSpace wgmma_attention_space(const Request& request) {
  const Problem& problem = request.problem;
  Dimension clusters{{{.cluster = Cluster{1, 1}}, {.cluster = Cluster{2, 1}}}};
  clusters.is_pointless = [problem](const Schedule& schedule) {
    return schedule.cluster->m > 1 && attention_slab_rows(problem, *schedule.tile_m) <= *schedule.tile_m;
  };
  clusters.why_pointless = "have a cluster that is larger than their grid";
  return {{dimension_of(&Schedule::tile_m, {128, 192, 64}),
           problem.dtype == DType::fp8 ? dimension_of(&Schedule::tile_n, {128, 64, 192, 256})
                                       : dimension_of(&Schedule::tile_n, {128, 64, 96, 160, 192}),
           dimension_of(&Schedule::stages, {2, 3}), clusters}};
}

}  // namespace tilecast
