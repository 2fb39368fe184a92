// Copies fp8 values from [KV head, key, head_dim] to [KV head, head_dim, key], because wgmma cannot transpose 8-bit
// operands. Every sixteen keys come in the order in which `pack_weights` leaves their weights, and zeros fill the end.
// Parameters: HEAD_DIM, KEYS (of a block), THREADS.
#include "common.cuh"

extern "C" __global__ void __launch_bounds__(THREADS)
    attention_transpose_values(const uint4* values, uint4* transposed, int seq_kv) {
  constexpr int row_chunks = HEAD_DIM / 16, row_words = HEAD_DIM / 4, key_chunks = KEYS / 16;
  __shared__ uint4 tile[KEYS * row_chunks];
  const u32 blocks_in_head = ceil_div(seq_kv, KEYS), head = blockIdx.x / blocks_in_head;
  const int first_key = blockIdx.x % blocks_in_head * KEYS;

  // Chunks are permuted by the key's sixteen, so that the lanes that read one column meet different banks.
  const uint4* const source = values + (u64{head} * seq_kv + first_key) * row_chunks;
#pragma unroll
  for (int pass = 0; pass < KEYS * row_chunks / THREADS; ++pass) {
    const int chunk = pass * THREADS + threadIdx.x, key = chunk / row_chunks;
    tile[chunk ^ key / 16] = first_key + key < seq_kv ? source[chunk] : uint4{};
  }
  __syncthreads();

  // A thread turns 16 keys by 4 dimensions.
#pragma unroll
  for (int pass = 0; pass < key_chunks * row_words / THREADS; ++pass) {
    const int sixteen = threadIdx.x % key_chunks, word = (pass * THREADS + threadIdx.x) / key_chunks;
    const auto read = [&](int key) {
      return reinterpret_cast<const u32*>(tile)[((16 * sixteen + key) * row_words + word) ^ 4 * sixteen];
    };
    u32 turned[4][4];
#pragma unroll
    for (int t = 0; t < 4; ++t) {
      const u32 a = read(2 * t), b = read(2 * t + 1), c = read(2 * t + 8), d = read(2 * t + 9);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const u32 pairs = half == 0 ? 0x5140 : 0x7362, ab = __byte_perm(a, b, pairs), cd = __byte_perm(c, d, pairs);
        turned[2 * half][t] = __byte_perm(ab, cd, 0x5410);
        turned[2 * half + 1][t] = __byte_perm(ab, cd, 0x7632);
      }
    }
#pragma unroll
    for (int dim = 0; dim < 4; ++dim) {
      const u64 row = u64{head} * HEAD_DIM + 4 * word + dim;
      transposed[row * blocks_in_head * key_chunks + first_key / 16 + sixteen] = {turned[dim][0], turned[dim][1],
                                                                                  turned[dim][2], turned[dim][3]};
    }
  }
}
