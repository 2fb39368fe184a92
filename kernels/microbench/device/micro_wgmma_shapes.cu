// `wgmma` by its width, by where A comes from and by how its warps wait for it, and beside other work.
#include "micro_operations.cuh"
#include "wgmma.cuh"

extern __shared__ __align__(1024) char wgmma_operands[];

constexpr u32 slab_bytes = 64 * 128;
constexpr u32 most_groups = 3;

template <class Operation>
DEVICE void stand_by(const Operands& operands, const Pace& pace, Tally* tallies) {
  Chains<Operation, independent_chains> chains(operands);
  repeat(pace, tallies, [&] { chains.template run<bystander_instructions>(); });
  chains.keep();
}

/// Each step issues `batch` instructions, and waits until only `pending` steps are unfinished.
template <int width, bool a_in_registers, int batch, int pending>
DEVICE void multiply(u32 steps, const Operands& operands, Tally* tallies) {
  const u32 base = shared_address(wgmma_operands);
  const SharedOperand a = SharedOperand::at(base + warp() / 4 * slab_bytes);
  const SharedOperand b = SharedOperand::at(base + most_groups * slab_bytes);
  u32 fragment[4] = {operands.a, operands.b, operands.word, operands.row};
  float sums[width / 2] = {};
  pin_registers(fragment);
  const Stopwatch watch;
#pragma unroll 1
  for (u32 step = 0; step < steps; ++step) {
    wgmma_fence();
#pragma unroll
    for (int i = 0; i < batch; ++i) {
      if constexpr (a_in_registers) {
        wgmma<DType::bf16>(sums, fragment, b + 32 * i);
      } else {
        wgmma<DType::bf16>(sums, a + 32 * i, b + 32 * i);
      }
    }
    wgmma_commit();
    wgmma_wait<pending>();
  }
  wgmma_wait<0>();
  pin_registers(sums);
  watch.report(steps, tallies);
  float total = 0;
#pragma unroll
  for (const float sum : sums) total += sum;
  asm volatile("st.volatile.shared.f32 [%0], %1;" ::"r"(operands.target), "f"(total) : "memory");
}

/// The first `groups` warpgroups multiply. One more, if the block has it, is the bystander.
template <int width, bool a_in_registers, int batch, int pending>
DEVICE void run(const uint4* random, u32 groups, u32 steps, Bystander bystander, const Pace& pace, Tally* tallies) {
  for (u32 i = threadIdx.x; i < wgmma_operand_bytes / sizeof(uint4); i += blockDim.x)
    reinterpret_cast<uint4*>(wgmma_operands)[i] = random[i];
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  const Operands operands = make_operands(steps);
  if (warp() / 4 < groups) {
    multiply<width, a_in_registers, batch, pending>(steps, operands, tallies);
  } else if constexpr (width >= 128 && pending > 0) {
    if (bystander == Bystander::fma) stand_by<Fma>(operands, pace, tallies);
    if (bystander == Bystander::exp) stand_by<Exp>(operands, pace, tallies);
    if (bystander == Bystander::shared_load) stand_by<SharedVector>(operands, pace, tallies);
    if (bystander == Bystander::shared_store) stand_by<SharedStore>(operands, pace, tallies);
  }
}

#define KERNEL(name, ...)                                                                                \
  extern "C" __global__ void __launch_bounds__(128 * most_groups, 1)                                     \
      name(const uint4* random, u32 groups, u32 steps, Bystander bystander, Pace pace, Tally* tallies) { \
    run<__VA_ARGS__>(random, groups, steps, bystander, pace, tallies);                                   \
  }
#define SOURCE(width, source, a_in_registers)                             \
  KERNEL(source##_##width##_each, width, a_in_registers, 1, 0)            \
  KERNEL(source##_##width##_batch, width, a_in_registers, wgmma_batch, 0) \
  KERNEL(source##_##width##_previous, width, a_in_registers, wgmma_batch, 1)
#define WIDTH(width) SOURCE(width, shared, false) SOURCE(width, registers, true)

WIDTH(8)
WIDTH(32)
WIDTH(64)
WIDTH(128)
WIDTH(256)
