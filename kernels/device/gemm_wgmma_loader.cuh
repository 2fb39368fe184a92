// Fills the stages of the wgmma GEMM, step after step and tile after tile.
#pragma once

#include "gemm_wgmma_block.cuh"

/// One warp drives TMA. Without it, the producers copy, or else all the threads.
constexpr int loading_warps = TMA ? 1 : SPECIALIZE ? producer_warps : WARPS;

/// One operand's part of a layer, which `Sharers` blocks of the cluster fetch together. Rows and panels beyond the edge
/// of the matrix are left as they are: they feed only results that are dropped, and TMA is slow to multicast zeros.
template <int Side, bool InPanels, int Sharers>
class Part {
  static constexpr int most_boxes = InPanels ? Side / 64 : 1, box_rows = (InPanels ? 64 : Side) / Sharers;

 public:
  /// This block fetches share `share` for the blocks in `ranks`.
  DEVICE Part(int share, u32 ranks) : row_(share * box_rows), ranks_(ranks) {}

  /// Moves to a tile whose rows of A, or columns of B, start at `outer`. Returns the bytes of all its shares.
  DEVICE u32 move_to(int outer, int outer_size, const OperandMaps& maps) {
    const int inside = min(max(outer_size - outer, 0), Side);
    outer_ = outer;
    boxes_ = InPanels ? ceil_div(inside, 64) : inside > row_;
    map_ = InPanels || inside - row_ >= box_rows ? &maps.whole : &maps.edge;
    return (InPanels ? 64 * boxes_ : inside) * 128;
  }

  DEVICE void request(u32 target, int depth, int matrix, Mbarrier full) const {
#pragma unroll
    for (int box = 0; box < most_boxes; ++box) {
      if (box >= boxes_) return;
      const Corner at =
          InPanels ? Corner{outer_ + 64 * box, depth + row_, matrix} : Corner{depth, outer_ + row_, matrix};
      const u32 place = target + box * panel_bytes + row_ * 128;
      if constexpr (Sharers == 1) {
        tma_load(place, *map_, at, full);
      } else {
        tma_multicast(place, *map_, at, full, ranks_);
      }
    }
  }

 private:
  int row_;
  u32 ranks_;
  int outer_ = 0, boxes_ = 0;
  const TensorMap* map_ = nullptr;
};

/// The same part, copied by threads, 16 bytes at a time.
template <int Side, bool InPanels>
DEVICE void copy_part(u32 target, const void* matrices, int outer_size, int k, int outer, int depth, int matrix) {
  constexpr int pass_rows = 4 * loading_warps, panel_rows = InPanels ? 64 : Side;
  const int rows = InPanels ? k : outer_size, row_bytes = (InPanels ? outer_size : k) * size;
  const int row = threadIdx.x / 8, byte = threadIdx.x % 8 * 16;
  const GlobalView view = GlobalView{static_cast<const char*>(matrices) + i64{matrix} * rows * row_bytes,
                                     static_cast<u32>(row_bytes), rows, row_bytes}
                              .moved((InPanels ? depth : outer) + row, (InPanels ? outer : depth) * size + byte);
  const char* source = view.corner;
#pragma unroll
  for (int down = 0; down < panel_rows; down += pass_rows) {
#pragma unroll
    for (int panel = 0; panel < Side / panel_rows; ++panel) {
      copy_async<16>(target + swizzled_128(row, byte) + down * 128 + panel * panel_bytes, source + panel * 128,
                     view.holds(down, panel * 128));
    }
    source += u64{view.pitch_bytes} * pass_rows;
    asm("" : "+l"(source));  // or else the compiler keeps an offset for each copy in registers
  }
}

class Loader {
  /// The blocks in a row of the cluster share A, and those in a column share B.
  static constexpr u32 first_column = (1 << CLUSTER_M) - 1, first_row = ((1 << cluster_blocks) - 1) / first_column;
  static DEVICE int row() { return blockIdx.x % CLUSTER_M; }
  static DEVICE int column() { return blockIdx.x / CLUSTER_M % CLUSTER_N; }

 public:
  DEVICE Loader(const GemmArguments& gemm, const PatchCounts& patches, const GemmMaps& maps)
      : gemm_(gemm), maps_(maps), order_{patches} {
    start_tile();
  }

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
    if (depth_ < gemm_.k) return;
    order_.advance();
    start_tile();
  }

  /// A block must outlive its copies, and the other blocks' arrivals at its barriers.
  DEVICE void finish() {
    if constexpr (!TMA) finish_copies();
    if constexpr (cluster_blocks > 1) {
      for (int i = 0; i < STAGES; ++i, ring_.advance()) shared_.empty[ring_.stage].wait(ring_.parity ^ 1);
    }
  }

 private:
  DEVICE void start_tile() {
    tile_ = order_.tile();
    depth_ = 0;
    step_bytes_ = layers * (a_.move_to(tile_.row, gemm_.m, maps_.a) + b_.move_to(tile_.column, gemm_.n, maps_.b));
  }

  DEVICE void request(u32 stage, Mbarrier full) const {
    full.arrive_expecting(step_bytes_);
#pragma unroll
    for (int layer = 0; layer < layers; ++layer) {
      a_.request(stage + layer * layer_bytes, depth_ + layer * layer_depth, tile_.matrix, full);
      b_.request(stage + layer * layer_bytes + a_bytes, depth_ + layer * layer_depth, tile_.matrix, full);
    }
  }

  DEVICE void copy(u32 stage, Mbarrier full) const {
#pragma unroll 1
    for (int layer = 0; layer < layers; ++layer) {
      const u32 target = stage + layer * layer_bytes;
      const int depth = depth_ + layer * layer_depth;
      copy_part<TILE_M, a_in_panels>(target, gemm_.a, gemm_.m, gemm_.k, tile_.row, depth, tile_.matrix);
      copy_part<TILE_N, b_in_panels>(target + a_bytes, gemm_.b, gemm_.n, gemm_.k, tile_.column, depth, tile_.matrix);
    }
    asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(full.address) : "memory");
  }

  const GemmArguments& gemm_;
  const GemmMaps& maps_;
  TileOrder order_;
  SharedPlan shared_;
  Part<TILE_M, a_in_panels, CLUSTER_N> a_{column(), first_row << row()};
  Part<TILE_N, b_in_panels, CLUSTER_M> b_{row(), first_column << column() * CLUSTER_M};
  Tile tile_;
  int depth_;
  u32 step_bytes_;
  Ring<STAGES> ring_;
};
