// The middle launch of unfused attention: turns rows of scores into weights, in place. Parameter: TYPE.
#include "attention_arguments.cuh"
#include "common.cuh"

namespace {

constexpr DType type = DType{TYPE};
constexpr int chunk = 8;  // scores in 16 bytes

/// A chunk's scores as exponents of two, and minus infinity where the mask hides them.
DEVICE void read_chunk(float (&to)[chunk], const uint4* row, int index, int first, int end, float scale_log2) {
  const uint4 bits = row[index];
  const u32 pairs[] = {bits.x, bits.y, bits.z, bits.w};
#pragma unroll
  for (int i = 0; i < chunk; ++i) {
    const int key = index * chunk + i;
    to[i] = key >= first && key < end ? widen(type, pairs[i / 2] >> i % 2 * 16) * scale_log2 : -infinity();
  }
}

}  // namespace

/// One block for each row. It reads the visible scores twice, and writes the whole row, padding included.
extern "C" __global__ void __launch_bounds__(512)
    attention_softmax(uint4* scores, int pitch, tilecast::AttentionMask mask, float scale_log2) {
  uint4* const row = scores + i64{blockIdx.x} * (pitch / chunk);
  const int query = blockIdx.x % mask.seq_q, first = mask.first_key(query), end = mask.end_key(query);
  const int first_chunk = first / chunk, end_chunk = ceil_div(end, chunk);

  constexpr float floor = -1e30f;  // finite, so that differences of maxima are never NaN
  float top = floor, total = 0, values[chunk];
  for (int index = first_chunk + threadIdx.x; index < end_chunk; index += blockDim.x) {
    read_chunk(values, row, index, first, end, scale_log2);
    float highest = top;
#pragma unroll
    for (const float value : values) highest = fmaxf(highest, value);
    total *= fast_exp2(top - highest);
    top = highest;
#pragma unroll
    for (const float value : values) total += fast_exp2(value - top);
  }

  const auto merge_lanes = [&] {
    const float highest = lane_max(top);
    total = lane_sum(total * fast_exp2(top - highest));
    top = highest;
  };
  __shared__ float2 of_warp[16];
  const u32 lane = threadIdx.x % 32;
  merge_lanes();
  if (lane == 0) of_warp[threadIdx.x / 32] = {top, total};
  __syncthreads();
  const float2 mine = lane < blockDim.x / 32 ? of_warp[lane] : float2{floor, 0};
  top = mine.x, total = mine.y;
  merge_lanes();

  const float shift = top + __log2f(total);
  for (int index = threadIdx.x; index < pitch / chunk; index += blockDim.x) {
    u32 pairs[chunk / 2] = {};
    if (index >= first_chunk && index < end_chunk) {
      read_chunk(values, row, index, first, end, scale_log2);
#pragma unroll
      for (int i = 0; i < chunk; i += 2) {
        pairs[i / 2] = pack(type, fast_exp2(values[i] - shift), fast_exp2(values[i + 1] - shift));
      }
    }
    row[index] = {pairs[0], pairs[1], pairs[2], pairs[3]};
  }
}
