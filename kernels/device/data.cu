// Makes test data and looks for results that were never written.
#include "common.cuh"

namespace {

/// The Box-Muller transform.
DEVICE float standard_normal(u64 bits) {
  const float radius = ((bits >> 40) + 1) * 0x1p-24f;
  const float turn = (bits & 0xffffff) * 0x1p-24f;
  return sqrtf(fmaxf(0, -2 * __logf(radius))) * __cosf(6.2831853f * turn);
}

/// Rounds to e4m3 through fp16, whose top bits have the same form. `value` must be within e4m3's range.
DEVICE unsigned char to_fp8(float value) {
  const u32 half = pack(DType::fp16, value / 256, 0);
  return (half >> 8 & 0x80) | ((half & 0x7fff) + 0x40) >> 7;
}

}  // namespace

extern "C" __global__ void fill_random(void* data, DType type, i64 count, int seed) {
  for (i64 i = i64{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += i64{gridDim.x} * blockDim.x) {
    const float value = standard_normal(scramble(i + (i64{seed} << 48)));
    switch (type) {
      case DType::fp64:
        static_cast<double*>(data)[i] = value * (1 + 0x1p-24 * standard_normal(scramble(~i)));  // fills the mantissa
        break;
      case DType::fp16:
      case DType::bf16:
        static_cast<u16*>(data)[i] = pack(type, value, 0);
        break;
      case DType::fp8:
        static_cast<unsigned char*>(data)[i] = to_fp8(value);
        break;
      case DType::int8:
        static_cast<signed char*>(data)[i] = static_cast<int>(fminf(fmaxf(30 * value, -127), 127));
        break;
      case DType::int32:
        static_cast<int*>(data)[i] = static_cast<int>(30 * value);
        break;
      default:
        static_cast<float*>(data)[i] = value;
    }
  }
}

/// Adds to `found` the number of elements that are poison, or not finite.
extern "C" __global__ void count_poison(const void* data, DType type, i64 count, u64* found) {
  u64 mine = 0;
  for (i64 i = i64{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += i64{gridDim.x} * blockDim.x) {
    const double value = read_element(data, type, i);
    mine += type == DType::int32 ? value == 0x7f7f7f7f : !isfinite(value);
  }
  if (mine != 0) atomicAdd(found, mine);
}
