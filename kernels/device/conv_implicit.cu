// The mma.sync loop on a matrix A that never exists: each copy finds its place in the image.
// Further parameter: POOLED, which orders the rows window by window.
#include "conv_arguments.cuh"
#include "mma_loop.cuh"

using tilecast::FilterPlace;
using tilecast::FilterTap;
using tilecast::ImageMatrix;

namespace {

// A thread keeps to the same few rows, and has 16 bytes of each in every step. Where the channels allow only narrower
// copies, it makes them in several pieces.
constexpr u32 row_lanes = ATile::row_bytes / 16, pass_rows = THREADS / row_lanes, pieces = 16 / COPY_BYTES;
constexpr int passes = ceil_div(TILE_M, pass_rows);

class ImageRows {
 public:
  DEVICE ImageRows(const ImageMatrix& image, const GemmArguments& gemm, const GemmBlock& block)
      : image_(image), k_first_(block.k_first), k_end_(block.k_end) {
#pragma unroll
    for (int i = 0; i < passes; ++i) places_[i] = image.place(gemm.m - block.rows_left + row(i), POOLED);
  }

  template <int Parts>
  DEVICE void copy(u32 target, int step, int part) const {
    if (pass_rows > TILE_M && row(0) >= TILE_M) return;
    if constexpr (pieces == 1) {
      copy_piece(target, step, 0, ceil_div(part * passes, Parts), ceil_div((part + 1) * passes, Parts));
    } else {
#pragma unroll 1
      for (u32 piece = pieces * part / Parts; piece < pieces * (part + 1) / Parts; ++piece)
        copy_piece(target, step, piece, 0, passes);
    }
  }

 private:
  DEVICE static u32 row(int pass) { return threadIdx.x / row_lanes + pass * pass_rows; }

  DEVICE void copy_piece(u32 target, int step, u32 piece, int first_pass, int end_pass) const {
    const u32 byte = (piece * row_lanes + threadIdx.x % row_lanes) * COPY_BYTES;
    const FilterTap tap = image_.tap(k_first_ + step * TILE_K + byte / size, k_end_);
    u32 held[passes];
#pragma unroll
    for (int i = 0; i < passes; ++i) {
      if (i < first_pass || i >= end_pass) continue;
      const char* source = static_cast<const char*>(image_.data) + u64{places_[i].offset + tap.offset} * size;
      if constexpr (COPY_BYTES >= 4) {
        copy_async<COPY_BYTES>(target + ATile::offset(row(i), byte), source, is_inside(places_[i], tap));
      } else {
        held[i] = is_inside(places_[i], tap) ? __ldg(reinterpret_cast<const u16*>(source)) : 0;
      }
    }
    if constexpr (COPY_BYTES < 4) {
#pragma unroll
      for (int i = 0; i < passes; ++i)
        asm volatile("st.shared.u16 [%0], %1;" ::"r"(target + ATile::offset(row(i), byte)), "r"(held[i]) : "memory");
    }
  }

  const ImageMatrix& image_;
  u32 k_first_, k_end_;
  FilterPlace places_[passes];
};

}  // namespace

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS) conv_implicit(GemmArguments gemm, ImageMatrix image) {
  const GemmBlock block = locate_block(gemm);
  multiply_tile(gemm, block, ImageRows(image, gemm, block));
}
