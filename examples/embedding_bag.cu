// Each bag is the sum of 32 rows of a table. The twin of embedding_bag.json. Usage: embedding_bag [ROWS BAGS]
#include "twin.cuh"

constexpr int width = 128, bag_rows = 32, warps = 4;

/// A warp takes a bag. Each lane holds one of its indices, and sums four of its columns.
__global__ void __launch_bounds__(32 * warps)
    embedding_bag(const float4* __restrict__ table, const int* __restrict__ indices, float4* out) {
  const size_t thread = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const int index = indices[thread];
  float4 sum{};
#pragma unroll 4
  for (int i = 0; i < bag_rows; ++i) {
    const size_t row = __shfl_sync(~0U, index, i);
    const float4 value = table[row * (width / 4) + threadIdx.x % 32];
    sum = {sum.x + value.x, sum.y + value.y, sum.z + value.z, sum.w + value.w};
  }
  out[thread] = sum;
}

int main(int argc, char** argv) {
  const size_t rows = size_at(1, argc, argv, 1 << 20, 1), bags = size_at(2, argc, argv, 16384, warps);
  const RandomArray<float> table(rows * width), out(bags * width);
  const RandomArray<int> indices(bags * bag_rows, rows);
  const double time = time_us([&] {
    embedding_bag<<<bags / warps, 32 * warps>>>(reinterpret_cast<float4*>(table.data()), indices.data(),
                                                reinterpret_cast<float4*>(out.data()));
  });
  check_results(out, bags * width, 1e-5, [&](size_t at) {
    double sum = 0;
    for (const size_t row : indices.read(at / width * bag_rows, bag_rows)) sum += table[row * width + at % width];
    return sum;
  });
  std::printf("%.2f us\n", time);
  return 0;
}
