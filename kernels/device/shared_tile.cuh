// Tiles in shared memory, and asynchronous copies into them. Shared memory is addressed in bytes, with 32 bits.
#pragma once

#include "common.cuh"

extern __shared__ __align__(128) char dynamic_shared[];

DEVICE u32 shared_base() { return static_cast<u32>(__cvta_generic_to_shared(dynamic_shared)); }

/// A tile whose 16-byte chunks are permuted within each 128-byte line, so that a column of chunks covers all banks.
/// `Span` neighbouring chunks stay together; 0 turns the permutation off. It repeats every eight rows.
template <int Rows, int RowBytes, int Span = 1>
struct SwizzledTile {
  static constexpr u32 rows = Rows, row_bytes = RowBytes, bytes = Rows * RowBytes;

  DEVICE static u32 offset(u32 row, u32 byte) {
    if constexpr (Span == 0) {
      return row * row_bytes + byte;
    } else {
      constexpr u32 line = row_bytes < 128 ? row_bytes : 128;
      return row * row_bytes + (byte ^ row / (128 / line) % (line / 16 / Span) * Span * 16);
    }
  }

  /// `offset(row + down, byte + right)` from `offset(row, byte)`, at the cost of at most one XOR. `down` must keep the
  /// permutation, and `right` must be whole chunks that share no bit with `byte`.
  DEVICE static u32 moved(u32 from, u32 down, u32 right) {
    return (from ^ right % 128) + right / 128 * 128 + down * row_bytes;
  }
};

template <int Rows, int RowBytes, int PaddingBytes>
struct PaddedTile {
  static constexpr u32 rows = Rows, row_bytes = RowBytes, pitch = RowBytes + PaddingBytes, bytes = Rows * pitch;

  DEVICE static u32 offset(u32 row, u32 byte) { return row * pitch + byte; }
};

/// Copies 4, 8 or 16 bytes without passing through registers. Unless `inside`, it writes zeros and reads nothing.
template <int Bytes>
DEVICE void copy_async(u32 target, const void* source, bool inside) {
  const int read = inside ? Bytes : 0;
  if constexpr (Bytes == 16) {  // only this width can bypass L1
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(target), "l"(source), "r"(read) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(target), "l"(source), "n"(Bytes), "r"(read)
                 : "memory");
  }
}

DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Waits until all but the latest `Pending` groups of the whole block's copies have landed.
template <int Pending>
DEVICE void await_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
  __syncthreads();
}

/// A thread must not exit while its copies are on their way.
DEVICE void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

/// A matrix in global memory, seen from the corner of a tile.
struct GlobalView {
  const char* corner;
  u32 pitch_bytes;
  int rows_left;
  int bytes_left;  ///< in a row

  DEVICE GlobalView moved(int down, int right_bytes) const {
    return {corner + u64{pitch_bytes} * static_cast<u32>(down) + static_cast<u32>(right_bytes), pitch_bytes,
            rows_left - down, bytes_left - right_bytes};
  }
  DEVICE bool holds(int row, int byte) const { return row < rows_left && byte < bytes_left; }
};

/// A thread's share of `Passes` passes of the block over a tile, or of part `part` of `Parts` of them. `view` starts at
/// the thread's first copy, which belongs at (`row`, `byte`).
template <class Tile, int Threads, int Width, int Passes, int Parts>
DEVICE void copy_passes(u32 target, const GlobalView& view, u32 row, u32 byte, int part) {
  constexpr u32 pass_bytes = Threads * Width, pass_rows = ceil_div(pass_bytes, Tile::row_bytes);
  const auto each_copy = [&](auto action) {
    const int first = ceil_div(part * Passes, Parts);
    const char* row_start = view.moved(first * pass_bytes / Tile::row_bytes, 0).corner;
#pragma unroll
    for (int i = 0; i < Passes; ++i) {
      const u32 down = i * pass_bytes / Tile::row_bytes, right = i * pass_bytes % Tile::row_bytes;
      if (i * Parts / Passes != part) continue;
      if (i != first && right == 0) row_start += u64{view.pitch_bytes} * pass_rows;
      // Each address follows from the last. Left to itself, the compiler keeps an offset for each copy in registers.
      asm("" : "+l"(row_start));
      action(i, target + Tile::offset(row + down, byte + right), row_start + right, view.holds(down, right));
    }
  };
  if constexpr (Width >= 4) {
    each_copy([](int, u32 to, const char* from, bool inside) { copy_async<Width>(to, from, inside); });
  } else {  // too narrow for cp.async: all the loads, then all the stores
    u32 held[Passes];
    each_copy([&](int i, u32, const char* from, bool inside) {
      held[i] = !inside ? 0 : Width == 2 ? __ldg(reinterpret_cast<const u16*>(from)) : __ldg(from);
    });
    each_copy([&](int i, u32 to, const char*, bool) {
      if (Width == 2) asm volatile("st.shared.u16 [%0], %1;" ::"r"(to), "r"(held[i]) : "memory");
      if (Width == 1) asm volatile("st.shared.u8 [%0], %1;" ::"r"(to), "r"(held[i]) : "memory");
    });
  }
}

/// The block copies part `part` of `Parts` of a tile, `Width` bytes a thread at a time, with zeros beyond the matrix.
template <class Tile, int Threads, int Width = 16, int Parts = 1>
DEVICE void copy_tile(u32 target, const GlobalView& source, int part = 0) {
  constexpr u32 pass_bytes = Threads * Width, tile_bytes = Tile::rows * Tile::row_bytes;
  constexpr int passes = ceil_div(tile_bytes, pass_bytes), round = 8;
  const u32 row = threadIdx.x * Width / Tile::row_bytes, byte = threadIdx.x * Width % Tile::row_bytes;
  const GlobalView mine = source.moved(row, byte);
  if constexpr (passes <= round) {
    if (pass_bytes <= tile_bytes || row < Tile::rows) {
      copy_passes<Tile, Threads, Width, passes, Parts>(target, mine, row, byte, part);
    }
  } else {  // the addresses of this many copies would spill, so they go in rounds of a real loop
    constexpr u32 rounds = passes / round, round_rows = Tile::rows / rounds;
    static_assert(round_rows * rounds == Tile::rows);
#pragma unroll 1
    for (u32 down = rounds * part / Parts * round_rows; down < rounds * (part + 1) / Parts * round_rows;
         down += round_rows) {
      copy_passes<Tile, Threads, Width, round, 1>(target, mine.moved(down, 0), row + down, byte, 0);
    }
  }
}

/// The plain multi-stage loop: `load(step, stage)` runs `Stages - 1` steps ahead of `compute(stage)`, with one barrier
/// a step.
template <int Stages>
DEVICE void run_pipeline(int steps, auto load, auto compute) {
#pragma unroll 1
  for (int step = 0; step < Stages - 1; ++step) {
    if (step < steps) load(step, step);
    commit_copies();
  }
  int reading = 0, writing = Stages - 1;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    await_copies<Stages - 2>();
    if (step + Stages - 1 < steps) load(step + Stages - 1, writing);
    commit_copies();
    compute(reading);
    writing = reading;
    reading = reading + 1 == Stages ? 0 : reading + 1;
  }
}
