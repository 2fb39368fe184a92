// A chain of operations on each element. Parameters: TYPE, STRIDED, PATHS, REGISTERS, and those of chain.cuh.
#include "chain.cuh"
#include "memory_arguments.cuh"
#include "packet.cuh"

namespace {

using Values = Packet<DType{TYPE}>;
constexpr int width = Values::width;
constexpr int arrays = arrays_before(compiled_chain(), chain_length);

__device__ constexpr bool has_bias() {
  for (int place = 0; place < chain_length; ++place) {
    if (Op{compiled_chain().at(place)} == Op::bias) return true;
  }
  return false;
}

/// A thread's elements: `Whole` ones in one access, or else `apart` from one another, as far as `left` goes.
template <bool Whole>
DEVICE void run(const tilecast::ElementwiseArguments& args, i64 first, int apart, int left) {
  const auto read = [&](const void* data, int stride) {
    return Whole ? Values::load(data, first) : Values::gather(data, first, apart, left, 0, stride);
  };
  const Values in = read(args.in, args.in_stride);
  Values others[arrays + 1];  // the last is the bias
  unrolled<arrays>([&](int array) {
    others[array] =
        read(static_cast<const char*>(args.arrays) + array * args.array_pitch * Values::bytes, args.array_stride);
  });
  if constexpr (has_bias()) {
    const u32 column = first % args.row;
    others[arrays] = Whole && args.row % width == 0 ? Values::load(args.bias, column) : Values::of_bits([&](int i) {
      return Values::load_one(args.bias, (column + i * apart) % args.row);
    });
  }

  Values out;
  unrolled<PATHS>([&](int path) {
    if (threadIdx.x % 32 % PATHS != path) return;
    const Values own = PATHS > 1 ? in.disguised(path) : in;  // or the compiler would merge the paths into one
    out = Values::of([&](int i) {
      return apply_chain(own[i], [&](Op op, int array) { return others[op == Op::bias ? arrays : array][i]; });
    });
    if (PATHS > 1) asm volatile("" : "+r"(out.words[0]), "+r"(out.words[1]), "+r"(out.words[2]), "+r"(out.words[3]));
  });
  if (Whole) {
    out.store(args.out, first);
  } else {
    out.scatter(args.out, first, apart, left);
  }
}

}  // namespace

/// Each thread makes 16 bytes of the output. With a stride, neighbouring lanes take neighbouring elements instead.
extern "C" __global__ void __maxnreg__(REGISTERS) elementwise(const tilecast::ElementwiseArguments args) {
  const i64 first = i64{blockIdx.x} * blockDim.x * width + threadIdx.x * (STRIDED ? 1 : width);
  const int left = min(args.count - first, i64{1} << 30);
  if (!STRIDED && left >= width) {
    run<true>(args, first, 1, left);
  } else if (left > 0) {
    run<false>(args, first, STRIDED ? blockDim.x : 1, left);
  }
}
