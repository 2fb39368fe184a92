// Max pooling as a launch of its own. A thread makes 16 bytes of results, in accesses of ACCESS_BYTES.
// Further parameters: TYPE, THREADS.
#include "common.cuh"
#include "conv_arguments.cuh"

using tilecast::Divisor;

namespace {

constexpr DType type = DType{TYPE};
constexpr int accesses = 16 / ACCESS_BYTES, words = ceil_div(ACCESS_BYTES, 4);

struct alignas(ACCESS_BYTES) Access {
#if ACCESS_BYTES == 2
  u16 word[1];
#else
  u32 word[words];
#endif
};

DEVICE u32 larger(u32 a, u32 b) {
  u32 result = __float_as_uint(fmaxf(__uint_as_float(a), __uint_as_float(b)));
  if (type == DType::fp16) asm("max.f16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
  if (type == DType::bf16) asm("max.bf16x2 %0, %1, %2;" : "=r"(result) : "r"(a), "r"(b));
  return result;
}

}  // namespace

/// `height` and `width` are the input's. `pixel` and `count` are the accesses of one pixel and of all results.
extern "C" __global__ void __launch_bounds__(THREADS)
    conv_pool(const Access* __restrict__ in, Access* __restrict__ out, u32 height, u32 width, Divisor result_height,
              Divisor result_width, Divisor pixel, u32 count) {
#pragma unroll
  for (int i = 0; i < accesses; ++i) {
    const u32 at = min((blockIdx.x * accesses + i) * THREADS + threadIdx.x, count - 1);
    const u32 result = pixel.quotient(at), line = result_width.quotient(result);
    const u32 y = result_height.quotient(line) * height + 2 * result_height.remainder(line);
    const Access* upper = in + u64{y * width + 2 * result_width.remainder(result)} * pixel.value + pixel.remainder(at);
    const Access* lower = upper + u64{width} * pixel.value;
    const Access four[] = {upper[0], upper[pixel.value], lower[0], lower[pixel.value]};
    Access largest;
#pragma unroll
    for (int w = 0; w < words; ++w)
      largest.word[w] = larger(larger(four[0].word[w], four[1].word[w]), larger(four[2].word[w], four[3].word[w]));
    if (at == (blockIdx.x * accesses + i) * THREADS + threadIdx.x) out[at] = largest;
  }
}
