// Writes out the matrix of im2col, in rows that are padded with zeros to whole chunks of 16 bytes.
// Parameters: SIZE (of an element), COPY_BYTES, POOLED, THREADS, CHUNKS (for each thread).
#include "common.cuh"
#include "conv_arguments.cuh"

using namespace tilecast;

namespace {

template <int Bytes>
struct alignas(Bytes) Piece {
  u16 halves[Bytes / 2];
};

union Chunk {
  uint4 whole;
  Piece<COPY_BYTES> pieces[16 / COPY_BYTES];
};

}  // namespace

extern "C" __global__ void __launch_bounds__(THREADS)
    conv_expand(ImageMatrix image, u32 columns, Divisor row_chunks, uint4* __restrict__ matrix) {
  const u32 first = blockIdx.x * THREADS * CHUNKS + threadIdx.x;
  Chunk chunks[CHUNKS] = {};
#pragma unroll
  for (int i = 0; i < CHUNKS; ++i) {
    const u32 chunk = first + i * THREADS;
    const FilterPlace place = image.place(row_chunks.quotient(chunk), POOLED);
#pragma unroll
    for (int piece = 0; piece < 16 / COPY_BYTES; ++piece) {
      const FilterTap tap = image.tap(row_chunks.remainder(chunk) * (16 / SIZE) + piece * COPY_BYTES / SIZE, columns);
      const char* source = static_cast<const char*>(image.data) + u64{place.offset + tap.offset} * SIZE;
      if (is_inside(place, tap)) chunks[i].pieces[piece] = *reinterpret_cast<const Piece<COPY_BYTES>*>(source);
    }
  }
#pragma unroll
  for (int i = 0; i < CHUNKS; ++i) {
    if (first + i * THREADS < image.rows * row_chunks.value) matrix[first + i * THREADS] = chunks[i].whole;
  }
}
