// out = silu(x gate^T) * (x up^T), in bf16. The twin of swiglu.json. Usage: swiglu [M N K]
#include <cuda_bf16.h>

#include "twin.cuh"

using bf16 = __nv_bfloat16;

// A block of eight warps makes 128 x 64 results, and a warp 32 x 32 of them. A stage holds 64 columns of 128 rows of x,
// then of 64 rows of gate, then of 64 of up.
constexpr int tile_m = 128, tile_n = 64, tile_k = 64, stages = 3, threads = 256;
constexpr int row_bytes = tile_k * sizeof(bf16), stage_bytes = (tile_m + 2 * tile_n) * row_bytes;

/// The place of a row's 16 bytes, swizzled so that eight rows meet in no bank.
__device__ unsigned place(int row, int chunk) { return row * row_bytes + (chunk ^ row % 8) * 16; }

template <int rows>
__device__ void copy_rows(unsigned target, const bf16* source, int k) {
  const int row = threadIdx.x / 8, chunk = threadIdx.x % 8;
  for (int done = 0; done < rows; done += threads / 8) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(target + place(row, chunk) + done * row_bytes),
                 "l"(source + (row + done) * k + 8 * chunk));
  }
}

__device__ uint4 load_fragment(unsigned address) {
  uint4 f;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(f.x), "=r"(f.y), "=r"(f.z), "=r"(f.w)
               : "r"(address));
  return f;
}

__device__ void mma(float4& c, uint4 a, unsigned b_low, unsigned b_high) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
      " {%0, %1, %2, %3};"
      : "+f"(c.x), "+f"(c.y), "+f"(c.z), "+f"(c.w)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b_low), "r"(b_high));
}

__device__ float gated(float gate, float up) { return __fdividef(gate * up, 1 + __expf(-gate)); }

__global__ void __launch_bounds__(threads, 2)
    swiglu(const bf16* x, const bf16* gate, const bf16* up, bf16* out, int n, int k) {
  extern __shared__ __align__(128) char shared[];
  const unsigned base = __cvta_generic_to_shared(shared);
  const int lane = threadIdx.x % 32, warp_m = threadIdx.x / 64 * 32, warp_n = threadIdx.x / 32 % 2 * 32;
  const size_t first_m = blockIdx.x * tile_m, first_n = blockIdx.y * tile_n;
  const auto fill = [&](int step) {
    const unsigned stage = base + step % stages * stage_bytes;
    if (step * tile_k < k) {
      copy_rows<tile_m>(stage, x + first_m * k + step * tile_k, k);
      copy_rows<tile_n>(stage + tile_m * row_bytes, gate + first_n * k + step * tile_k, k);
      copy_rows<tile_n>(stage + (tile_m + tile_n) * row_bytes, up + first_n * k + step * tile_k, k);
    }
    asm volatile("cp.async.commit_group;");
  };

  float4 accumulators[2][2][4] = {};  // gate or up, by 16 rows, by 8 columns
  for (int step = 0; step < stages - 1; ++step) fill(step);
#pragma unroll 1
  for (int step = 0; step * tile_k < k; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(stages - 2));
    __syncthreads();
    fill(step + stages - 1);
    const unsigned stage = base + step % stages * stage_bytes;
#pragma unroll
    for (int slice = 0; slice < tile_k / 16; ++slice) {
      const unsigned a_lane = stage + place(lane % 16, 2 * slice + lane / 16) + warp_m * row_bytes;
      const unsigned b_lane = stage + place(lane % 8, 2 * slice + lane / 8 % 2) + (warp_n + lane / 16 * 8) * row_bytes;
      const uint4 a[2] = {load_fragment(a_lane), load_fragment(a_lane + 16 * row_bytes)};
      for (int weight = 0; weight < 2; ++weight) {
        for (int j = 0; j < 2; ++j) {
          const uint4 b = load_fragment(b_lane + (tile_m + weight * tile_n + 16 * j) * row_bytes);
          for (int i = 0; i < 2; ++i) {
            mma(accumulators[weight][i][2 * j], a[i], b.x, b.y);
            mma(accumulators[weight][i][2 * j + 1], a[i], b.z, b.w);
          }
        }
      }
    }
  }

  auto* pairs = reinterpret_cast<__nv_bfloat162*>(out + (first_m + warp_m + lane / 4) * n + first_n + warp_n);
  for (int i = 0; i < 2; ++i) {
    for (int j = 0; j < 4; ++j) {
      const float4 g = accumulators[0][i][j], u = accumulators[1][i][j];
      pairs[8 * i * n + 4 * j + lane % 4] = __floats2bfloat162_rn(gated(g.x, u.x), gated(g.y, u.y));
      pairs[(8 * i + 4) * n + 4 * j + lane % 4] = __floats2bfloat162_rn(gated(g.z, u.z), gated(g.w, u.w));
    }
  }
}

int main(int argc, char** argv) {
  const size_t m = size_at(1, argc, argv, 2048, tile_m), n = size_at(2, argc, argv, 8192, tile_n),
               k = size_at(3, argc, argv, 2048, tile_k);
  const RandomArray<bf16> x(m * k), gate(n * k), up(n * k), out(m * n);
  check(cudaFuncSetAttribute(swiglu, cudaFuncAttributeMaxDynamicSharedMemorySize, stages * stage_bytes));
  const double time = time_us([&] {
    swiglu<<<dim3(m / tile_m, n / tile_n), threads, stages * stage_bytes>>>(x.data(), gate.data(), up.data(),
                                                                            out.data(), n, k);
  });
  check_results(out, m * n, 1e-2, [&](size_t at) {
    const auto xs = x.read(at / n * k, k), gates = gate.read(at % n * k, k), ups = up.read(at % n * k, k);
    double g = 0, u = 0;
    for (size_t i = 0; i < k; ++i) g += float(xs[i]) * float(gates[i]), u += float(xs[i]) * float(ups[i]);
    return g * u / (1 + std::exp(-g));
  });
  std::printf("%.2f us\n", time);
  return 0;
}
