// Transposes a tile in each block. Parameters: BYTES (of an element), TILE_M, TILE_N, THREADS, STAGED (through shared
// memory), SWIZZLE, REGISTERS.
#include "common.cuh"
#include "memory_arguments.cuh"

namespace {

#if BYTES == 1
using Element = unsigned char;
#elif BYTES == 2
using Element = u16;
#elif BYTES == 4
using Element = u32;
#else
using Element = u64;
#endif

constexpr int turns = TILE_M * TILE_N / THREADS;

/// The byte at which an element lies in the shared tile. Swizzled, each row swaps its words about in its own way, so
/// that the words of a column fall in different banks. The exclusive or of two positions gives that of their places.
DEVICE u32 place(u32 row, u32 column) {
  constexpr int word_elements = BYTES < 4 ? 4 / BYTES : 1;
  constexpr int rows_across_banks = TILE_N * BYTES < 128 ? 128 / (TILE_N * BYTES) : 1;
  return (row * TILE_N + (SWIZZLE ? column ^ row % 32 / rows_across_banks * word_elements % TILE_N : column)) * BYTES;
}

/// A thread's elements of a tile whose lines are `Length` long. The lanes of a warp lie side by side on one line.
template <int Length>
struct Walk {
  static_assert(THREADS >= Length);
  static constexpr u32 lines_apart = THREADS / Length;

  u32 line = threadIdx.x / Length, along = threadIdx.x % Length;

  /// Calls `body(turn)` for those that lie within the matrix.
  DEVICE void within(int lines, int length, auto body) const {
    const int left = static_cast<int>(along) < length ? lines - static_cast<int>(line) : 0;
    if (left > static_cast<int>((turns - 1) * lines_apart)) return unrolled<turns>(body);
    unrolled<turns>([&](int turn) {
      if (turn * static_cast<int>(lines_apart) < left) body(turn);
    });
  }
};

}  // namespace

extern "C" __global__ void __maxnreg__(REGISTERS) transpose(const tilecast::TransposeArguments args) {
  const u32 in_pitch = args.cols, out_pitch = args.rows, across = ceil_div(in_pitch, TILE_N);
  const u32 top = blockIdx.x / across * TILE_M, left = blockIdx.x % across * TILE_N;
  const int rows = args.rows - top, cols = args.cols - left;

  const Walk<TILE_N> reads;
  const Element* const in =
      static_cast<const Element*>(args.in) + u64{top + reads.line} * in_pitch + left + reads.along;
  Element values[turns] = {};
  reads.within(rows, cols, [&](u32 turn) { values[turn] = __ldg(in + u64{turn * reads.lines_apart} * in_pitch); });

  Element* out = static_cast<Element*>(args.out);
  if constexpr (STAGED) {
    alignas(Element) __shared__ char tile[TILE_M * TILE_N * BYTES];
    const auto at = [&](u32 byte) -> Element& { return *reinterpret_cast<Element*>(tile + byte); };
    const u32 filled = place(reads.line, reads.along);
    unrolled<turns>([&](u32 turn) { at(filled ^ place(turn * reads.lines_apart, 0)) = values[turn]; });
    __syncthreads();
    const Walk<TILE_M> writes;
    const u32 taken = place(writes.along, writes.line);
    unrolled<turns>([&](u32 turn) { values[turn] = at(taken ^ place(0, turn * writes.lines_apart)); });
    out += u64{left + writes.line} * out_pitch + top + writes.along;
    writes.within(cols, rows, [&](u32 turn) { out[u64{turn * writes.lines_apart} * out_pitch] = values[turn]; });
  } else {
    out += u64{left + reads.along} * out_pitch + top + reads.line;  // every lane writes to a row of its own
    reads.within(rows, cols, [&](u32 turn) { out[turn * reads.lines_apart] = values[turn]; });
  }
}
