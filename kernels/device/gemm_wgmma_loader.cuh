// Fills the stages of the wgmma GEMM, step after step and tile after tile.
#pragma once

#include "gemm_wgmma_block.cuh"

/// One warp drives TMA. Without it, the producers copy, or else all the threads.
constexpr int loading_warps = TMA ? 1 : SPECIALIZE ? producer_warps : WARPS;

/// Asks TMA for share `share` of one operand's part of a layer, on behalf of the `Sharers` blocks in `ranks`.
template <int Side, bool InPanels, int Sharers>
DEVICE void request_part(u32 target, const TensorMap& map, int outer, int depth, int matrix, Mbarrier full, int share,
                         u16 ranks) {
  constexpr int boxes = InPanels ? Side / 64 : 1, box_rows = (InPanels ? 64 : Side) / Sharers;
  const int row = share * box_rows;
#pragma unroll
  for (int box = 0; box < boxes; ++box) {
    const Corner corner = InPanels ? Corner{outer + 64 * box, depth + row, matrix} : Corner{depth, outer + row, matrix};
    const u32 place = target + box * panel_bytes + row * 128;
    if constexpr (Sharers == 1) {
      tma_load(place, map, corner, full);
    } else {
      tma_multicast(place, map, corner, full, ranks);
    }
  }
}

/// The same part, copied by threads, 16 bytes at a time.
template <int Side, bool InPanels>
DEVICE void copy_part(u32 target, const void* matrices, int outer_size, int k, int outer, int depth, int matrix) {
  using Piece = SwizzledTile<InPanels ? 64 : 32, 128>;
  const int rows = InPanels ? k : outer_size, row_bytes = (InPanels ? outer_size : k) * size;
  const GlobalView whole{static_cast<const char*>(matrices) + i64{matrix} * rows * row_bytes,
                         static_cast<u32>(row_bytes), rows, row_bytes};
  GlobalView view = InPanels ? whole.moved(depth, outer * size) : whole.moved(outer, depth * size);
#pragma unroll 2
  for (int piece = 0; piece < Side / Piece::rows; ++piece) {
    copy_tile<Piece, 32 * loading_warps>(target + piece * Piece::bytes, view);
    view = InPanels ? view.moved(0, 128) : view.moved(Piece::rows, 0);
  }
}

class Loader {
 public:
  DEVICE Loader(const GemmArguments& gemm, const TensorMap& a, const TensorMap& b)
      : order_{gemm}, a_(a), b_(b), tile_(order_.tile()) {}

  DEVICE bool done() const { return order_.done(); }

  /// Waits until every block of the cluster has freed the next stage, and starts to fill it.
  DEVICE void load_step() {
    shared_.empty[ring_.stage].wait(ring_.parity ^ 1);
    const u32 stage = shared_.stages + ring_.stage * stage_bytes;
    if constexpr (TMA) {
      if (elect_one()) request(stage, shared_.full[ring_.stage]);
    } else {
      copy(stage, shared_.full[ring_.stage]);
    }
    ring_.advance();
    depth_ += TILE_K;
    if (depth_ < order_.gemm.k) return;
    depth_ = 0;
    order_.advance();
    tile_ = order_.tile();
  }

  /// A block must outlive its copies, and the other blocks' arrivals at its barriers.
  DEVICE void finish() {
    if constexpr (!TMA) finish_copies();
    if constexpr (cluster_blocks > 1) {
      for (int i = 0; i < STAGES; ++i, ring_.advance()) shared_.empty[ring_.stage].wait(ring_.parity ^ 1);
    }
  }

 private:
  /// The blocks in a row of the cluster share A, and those in a column share B.
  DEVICE void request(u32 stage, Mbarrier full) const {
    constexpr u32 first_column = (1 << CLUSTER_M) - 1, first_row = ((1 << cluster_blocks) - 1) / first_column;
    const int rank = blockIdx.x % cluster_blocks, row = rank % CLUSTER_M, column = rank / CLUSTER_M;
    full.arrive_expecting(stage_bytes);
#pragma unroll
    for (int layer = 0; layer < layers; ++layer) {
      const u32 target = stage + layer * layer_bytes;
      const int depth = depth_ + layer * layer_depth;
      request_part<TILE_M, a_in_panels, CLUSTER_N>(target, a_, tile_.row, depth, tile_.matrix, full, column,
                                                   first_row << row);
      request_part<TILE_N, b_in_panels, CLUSTER_M>(target + a_bytes, b_, tile_.column, depth, tile_.matrix, full, row,
                                                   first_column << column * CLUSTER_M);
    }
  }

  DEVICE void copy(u32 stage, Mbarrier full) const {
    const GemmArguments& gemm = order_.gemm;
#pragma unroll 1
    for (int layer = 0; layer < layers; ++layer) {
      const u32 target = stage + layer * layer_bytes;
      const int depth = depth_ + layer * layer_depth;
      copy_part<TILE_M, a_in_panels>(target, gemm.a, gemm.m, gemm.k, tile_.row, depth, tile_.matrix);
      copy_part<TILE_N, b_in_panels>(target + a_bytes, gemm.b, gemm.n, gemm.k, tile_.column, depth, tile_.matrix);
    }
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(full.address) : "memory");
  }

  SharedPlan shared_;
  TileOrder order_;
  const TensorMap& a_;
  const TensorMap& b_;
  Tile tile_;
  int depth_ = 0;
  Ring<STAGES> ring_;
};
