// The latency and the rate of single instructions, and how far two kinds overlap in one warp.
#include "micro_operations.cuh"

template <class Operation, int count>
DEVICE void time_chains(u32 steps, Tally* tallies) {
  Chains<Operation, count> chains(make_operands(steps));
  repeat_counted(steps, tallies, [&] { chains.template run<instructions_per_step>(); });
  chains.keep();
}

template <class Main, class Side, int sides>
DEVICE void time_mix(u32 steps, Tally* tallies) {
  const Operands operands = make_operands(steps);
  Chains<Main, independent_chains> main(operands);
  Chains<Side, independent_chains> side(operands);
  repeat_counted(steps, tallies, [&] {
#pragma unroll
    for (int i = 0; i < mixes_per_step; ++i) {
      main.template run<1>(i);
      side.template run<sides>(i * sides);
    }
  });
  main.keep();
  side.keep();
}

#define KERNEL(name, ...)                                                                                     \
  extern "C" __global__ void __launch_bounds__(32 * most_instruction_warps) name(u32 steps, Tally* tallies) { \
    __VA_ARGS__(steps, tallies);                                                                              \
  }
#define INSTRUCTION(name, Operation)              \
  KERNEL(name##_chain, time_chains<Operation, 1>) \
  KERNEL(name##_chains, time_chains<Operation, independent_chains>)

INSTRUCTION(fma, Fma)
INSTRUCTION(half_fma, HalfFma)
INSTRUCTION(double_fma, DoubleFma)
INSTRUCTION(integer_mad, IntegerMad)
INSTRUCTION(permute, Permute)
INSTRUCTION(add_max, AddMax)
INSTRUCTION(pack, Pack)
INSTRUCTION(to_integer, ToInteger)
INSTRUCTION(exp, Exp)
INSTRUCTION(shuffle, Shuffle)
INSTRUCTION(shared_word, SharedWord)
INSTRUCTION(shared_vector, SharedVector)
INSTRUCTION(ldmatrix, LoadMatrix)
INSTRUCTION(shared_store, SharedStore)
INSTRUCTION(shared_atomic, SharedAtomic)
INSTRUCTION(mma, Mma)
KERNEL(barrier_chain, time_chains<Barrier, 1>)

KERNEL(mma_2_fma, time_mix<Mma, Fma, 2>)
KERNEL(mma_4_fma, time_mix<Mma, Fma, 4>)
KERNEL(mma_8_fma, time_mix<Mma, Fma, 8>)
KERNEL(mma_16_fma, time_mix<Mma, Fma, 16>)
KERNEL(mma_2_permute, time_mix<Mma, Permute, 2>)
KERNEL(mma_4_permute, time_mix<Mma, Permute, 4>)
KERNEL(mma_1_exp, time_mix<Mma, Exp, 1>)
KERNEL(mma_1_ldmatrix, time_mix<Mma, LoadMatrix, 1>)
KERNEL(exp_4_fma, time_mix<Exp, Fma, 4>)
KERNEL(exp_8_fma, time_mix<Exp, Fma, 8>)
KERNEL(permute_1_fma, time_mix<Permute, Fma, 1>)
KERNEL(shared_vector_16_fma, time_mix<SharedVector, Fma, 16>)
KERNEL(shuffle_1_shared_word, time_mix<Shuffle, SharedWord, 1>)
KERNEL(exp_1_pack, time_mix<Exp, Pack, 1>)

/// One lane of each warp arrives, and all wait, as between a producer and its consumers.
extern "C" __global__ void __launch_bounds__(32 * most_instruction_warps) mbarrier_chain(u32 steps, Tally* tallies) {
  __shared__ u64 barrier;
  const u32 address = shared_address(&barrier);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(address), "r"(blockDim.x / 32));
  repeat_counted(steps, tallies, [&] {
#pragma unroll 8
    for (int i = 0; i < instructions_per_step; ++i) {
      asm volatile(
          "{ .reg .pred p; .reg .b64 state; setp.eq.u32 p, %2, 0; @p mbarrier.arrive.shared.b64 state, [%0];"
#if __CUDA_ARCH__ >= 900
          "again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }"
#else
          "again: mbarrier.test_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }"
#endif
          ::"r"(address),
          "r"(i % 2), "r"(lane())
          : "memory");
      __syncwarp();
    }
  });
}
