// The softmax of the unfused backward pass: turns the gradients of rows of weights into those of their scores, in
// place. Parameter: TYPE.
#include "attention_arguments.cuh"
#include "common.cuh"

namespace {

constexpr DType type = DType{TYPE};
constexpr int chunk = 8;  // values in 16 bytes

/// Zeros from key `end` on: a row's padding is never written.
DEVICE void read_chunk(float (&to)[chunk], const uint4* row, int index, int end) {
  const uint4 bits = row[index];
  const u32 pairs[] = {bits.x, bits.y, bits.z, bits.w};
#pragma unroll
  for (int i = 0; i < chunk; ++i) to[i] = index * chunk + i < end ? widen(type, pairs[i / 2] >> i % 2 * 16) : 0;
}

}  // namespace

/// One block for each row. It reads the visible part of both rows twice, and writes the whole row, padding included.
extern "C" __global__ void __launch_bounds__(512)
    backward_softmax(const uint4* all_weights, uint4* all_gradients, int pitch, tilecast::AttentionMask mask,
                     float scale) {
  const uint4* const weight_row = all_weights + i64{blockIdx.x} * (pitch / chunk);
  uint4* const row = all_gradients + i64{blockIdx.x} * (pitch / chunk);
  const int query = blockIdx.x % mask.seq_q, end = mask.end_key(query);
  const int first_chunk = mask.first_key(query) / chunk, end_chunk = ceil_div(end, chunk);

  float mean = 0, weights[chunk], gradients[chunk];
  for (int index = first_chunk + threadIdx.x; index < end_chunk; index += blockDim.x) {
    read_chunk(weights, weight_row, index, end);
    read_chunk(gradients, row, index, end);
#pragma unroll
    for (int i = 0; i < chunk; ++i) mean += weights[i] * gradients[i];
  }
  __shared__ float of_warp[16];
  const u32 lane = threadIdx.x % 32;
  mean = lane_sum(mean);
  if (lane == 0) of_warp[threadIdx.x / 32] = mean;
  __syncthreads();
  mean = lane_sum(lane < blockDim.x / 32 ? of_warp[lane] : 0);

  for (int index = threadIdx.x; index < pitch / chunk; index += blockDim.x) {
    u32 pairs[chunk / 2] = {};
    if (index >= first_chunk && index < end_chunk) {
      read_chunk(weights, weight_row, index, end);
      read_chunk(gradients, row, index, end);
#pragma unroll
      for (int i = 0; i < chunk; ++i) gradients[i] = scale * weights[i] * (gradients[i] - mean);
#pragma unroll
      for (int i = 0; i < chunk; i += 2) pairs[i / 2] = pack(type, gradients[i], gradients[i + 1]);
    }
    row[index] = {pairs[0], pairs[1], pairs[2], pairs[3]};
  }
}
