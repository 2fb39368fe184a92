// Single instructions. Each takes its input from its own last result, so that one chain shows its latency and several
// show its rate.
#pragma once

#include "micro_mechanisms.cuh"
#include "micro_repeat.cuh"

/// Two values that the compiler cannot know, and a table in shared memory whose entries lead each lane back to its own.
struct Operands {
  u32 a, b;
  u32 word;    ///< the address of this lane's word
  u32 vector;  ///< of its 16 bytes
  u32 row;     ///< of its row for `ldmatrix`
  u32 target;  ///< of 16 bytes that it may overwrite
};

DEVICE Operands make_operands(u32 unknown) {
  __shared__ __align__(128) u32 words[32], vectors[128], rows[128], targets[128];
  const Operands operands{unknown + threadIdx.x,
                          unknown ^ lane(),
                          shared_address(words + lane()),
                          shared_address(vectors + 4 * lane()),
                          shared_address(rows + 4 * lane()),
                          shared_address(targets + 4 * lane())};
  if (threadIdx.x < 32) {
    words[lane()] = operands.word;
    vectors[4 * lane()] = operands.vector;
    rows[lane()] = operands.row;
  }
  __syncthreads();
  return operands;
}

/// The registers of one chain.
struct Chain {
  u32 x, y, z, w;
  u64 wide;
};

#define OPERATION(Name, start, ...)                                                     \
  struct Name {                                                                         \
    static DEVICE u32 first(const Operands& in) { return start; }                       \
    static DEVICE void run(Chain& c, const Operands& in) { asm volatile(__VA_ARGS__); } \
  };
#define ARITHMETIC(Name, text) OPERATION(Name, in.a, text : "+r"(c.x) : "r"(in.a), "r"(in.b))

ARITHMETIC(Fma, "fma.rn.f32 %0, %0, %1, %2;")
ARITHMETIC(HalfFma, "fma.rn.f16x2 %0, %0, %1, %2;")
ARITHMETIC(IntegerMad, "mad.lo.u32 %0, %0, %1, %2;")
ARITHMETIC(Permute, "prmt.b32 %0, %0, %1, %2;")
ARITHMETIC(AddMax, "{ .reg .s32 sum; add.s32 sum, %0, %1; max.s32 %0, sum, %2; }")
ARITHMETIC(Pack, "cvt.rn.bf16x2.f32 %0, %0, %1;")
ARITHMETIC(ToInteger, "cvt.rzi.s32.f32 %0, %0;")
ARITHMETIC(Exp, "ex2.approx.ftz.f32 %0, %0;")
ARITHMETIC(Shuffle, "shfl.sync.bfly.b32 %0, %0, 1, 31, -1;")
OPERATION(DoubleFma, in.a, "fma.rn.f64 %0, %0, %0, %0;" : "+l"(c.wide))
OPERATION(SharedWord, in.word, "ld.volatile.shared.u32 %0, [%0];" : "+r"(c.x)::"memory")
OPERATION(SharedVector, in.vector, "ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%0];" : "+r"(c.x), "=r"(c.y),
          "=r"(c.z), "=r"(c.w)::"memory")
OPERATION(LoadMatrix, in.row, "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%0];" : "+r"(c.x), "=r"(c.y),
          "=r"(c.z), "=r"(c.w)::"memory")
OPERATION(SharedStore, in.a, "st.volatile.shared.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"(c.x), "r"(c.y), "r"(c.z),
          "r"(c.w), "r"(in.target) : "memory")
OPERATION(SharedAtomic, in.a, "atom.shared.add.u32 %0, [%1], %0;" : "+r"(c.x) : "r"(in.word) : "memory")
OPERATION(Mma, in.a,
          "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %4, %5}, {%4, %5},"
          " {%0, %1, %2, %3};" : "+r"(c.x),
          "+r"(c.y), "+r"(c.z), "+r"(c.w) : "r"(in.a), "r"(in.b))
OPERATION(Barrier, in.a, "bar.sync 0;" :: : "memory")

template <class Operation, int count>
class Chains {
 public:
  DEVICE explicit Chains(const Operands& operands) : operands_(operands) {
#pragma unroll
    for (int i = 0; i < count; ++i) {
      u32 hidden;  // chains that start alike would be merged
      asm volatile("ld.volatile.shared.u32 %0, [%1];" : "=r"(hidden) : "r"(operands.word));
      hidden -= operands.word;
      chains_[i] = {Operation::first(operands) + hidden, hidden, hidden, hidden, hidden};
    }
  }

  /// Runs the instructions from number `first` on, which go round the chains.
  template <int instructions>
  DEVICE void run(int first = 0) {
#pragma unroll
    for (int i = 0; i < instructions; ++i) Operation::run(chains_[(first + i) % count], operands_);
  }

  /// Keeps the compiler from dropping the work.
  DEVICE void keep() const {
#pragma unroll
    for (const Chain& c : chains_) {
      const u32 all = c.x ^ c.y ^ c.z ^ c.w ^ static_cast<u32>(c.wide >> 32);
      asm volatile("st.volatile.shared.u32 [%0], %1;" ::"r"(operands_.target), "r"(all) : "memory");
    }
  }

 private:
  Operands operands_;
  Chain chains_[count];
};
