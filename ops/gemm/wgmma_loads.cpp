#include "ops/gemm/wgmma_loads.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "ops/gemm/lowering.hpp"

namespace tilecast {
namespace {

/// The share of a GPC's requests for A, and for B, that repeat another's. Blocks without a cluster fill one GPC after
/// another, so a GPC has a run of consecutive tiles. Clusters are dealt to the GPCs in turn, so it has a sample of the
/// whole wave: spread evenly over the columns, and by chance over the rows.
std::array<double, 2> repeated_shares(const TileGrid& grid, Cluster cluster, double wave, const Hardware& hardware) {
  const double gpcs = std::ceil(1.0 * hardware.sm.count / std::ranges::max(hardware.sm.gpc_sms));
  const double down = 1.0 * grid.extent[0] / cluster.m;
  const double across = 1.0 * grid.extent[1] / cluster.n;
  const double raster_group = std::min(down, 1.0 * grid.raster_group / cluster.m);
  const double in_gpc = std::max(wave / cluster.blocks() / gpcs, 1.0);
  const bool dealt = cluster.blocks() > 1;

  const double run = dealt ? wave / cluster.blocks() : in_gpc;
  const double in_matrix = std::min(run, down * across);
  const double matrices = run / in_matrix;
  const double columns = matrices * std::min(1 + (in_matrix - 1) / raster_group, across);
  const double rows = matrices * std::max(std::min(in_matrix, raster_group), in_matrix / across);
  const double rows_met = dealt ? rows * (1 - std::pow(1 - 1 / std::max(rows, 1.0), in_gpc)) : rows;
  return {1 - std::min(rows_met / in_gpc, 1.0), 1 - std::min(columns / in_gpc, 1.0)};
}

}  // namespace

std::array<OperandFetch, 2> wgmma_gemm_fetches(const WgmmaGemmTiling& tiling, const TileGrid& grid,
                                               const Tuning& tuning, const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const double wave = std::min<double>(grid.tiles(), request.hardware.sm.count);
  const double layers = tiling.tile_k * element_bytes(problem.dtype) / wgmma_layer_bytes;
  const double in_step = std::pow(grid.tiles() / wave, -tuning.merge_decay);  // blocks drift apart from wave to wave
  const auto fetch = [&](Count size, int side, bool in_panels, Count pitch_bytes, bool multicast, double repeated) {
    const double straddling = read_cost({wgmma_layer_bytes, pitch_bytes}, tuning);
    // TMA skips what lies beyond the edge, but for the rest of a panel and of the last step. It fills that with zeros.
    const Count inside = std::min<Count>(size, side);
    const Count asked = !tiling.tma ? side : in_panels ? round_up(inside, wgmma_slab_rows) : inside;
    const double padding = 1.0 * asked / inside * round_up(problem.k, tiling.tile_k) / problem.k;
    const double zero_filling = 1 + tuning.masked_row_cost * (padding - 1);
    // A GPC fetches a whole line once for all its SMs that ask for it together. Multicast requests do not merge.
    const double merged = tuning.neighbour_merge * repeated * in_step / (straddling * straddling);
    const double unmerged = multicast ? tuning.multicast_cost : 1 - merged;
    return OperandFetch{(1 + tuning.copy_request_share * (straddling - 1)) * zero_filling * unmerged,
                        layers * asked * straddling * zero_filling / padding};
  };
  const auto [a_repeated, b_repeated] = repeated_shares(grid, tiling.cluster, wave, request.hardware);
  const GemmPitches pitch = pitches(problem);
  return {fetch(problem.m, tiling.tile_m, a_transposed(problem.layout), pitch.a, tiling.cluster.n > 1, a_repeated),
          fetch(problem.n, tiling.tile_n, !b_transposed(problem.layout), pitch.b, tiling.cluster.m > 1, b_repeated)};
}

}  // namespace tilecast
