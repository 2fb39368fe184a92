// Samples of the memory-bound kernels' outputs, beside their values in fp64.
#include "chain.cuh"
#include "memory_arguments.cuh"

namespace {

/// Every place if there are as many samples. Otherwise the first and the last few, and random ones.
DEVICE i64 sampled(i64 sample, i64 samples, i64 count) {
  if (samples == count || sample < samples / 8) return sample;
  return sample < samples / 4 ? count - 1 - (sample - samples / 8) : scramble(sample) % count;
}

}  // namespace

/// A block of one thread for each sample.
extern "C" __global__ void elementwise_reference(tilecast::ElementwiseArguments args, DType type,
                                                 tilecast::ChainCode chain, double2* pairs) {
  const i64 at = sampled(blockIdx.x, gridDim.x, args.count);
  const auto second = [&](Op op, int array) {
    return op == Op::bias ? read_element(args.bias, type, at % args.row)
                          : read_element(args.arrays, type, array * args.array_pitch + at * args.array_stride);
  };
  const double in = read_element(args.in, type, at * args.in_stride);
  pairs[blockIdx.x] = {read_element(args.out, type, at), exact_chain(chain, 0, chain.length(), in, second)};
}

/// A warp for each sampled row, which gives `columns` samples.
extern "C" __global__ void rowwise_reference(tilecast::RowwiseArguments args, DType type,
                                             tilecast::RowFunction function, int columns, double2* pairs) {
  using enum tilecast::RowFunction;
  const i64 first = sampled(blockIdx.x, gridDim.x, args.rows) * args.cols;
  const auto mean_of = [&](auto term) {
    double sum = 0;
    for (int column = threadIdx.x; column < args.cols; column += 32)
      sum += term(read_element(args.in, type, first + column));
    return lane_sum(sum) / args.cols;
  };
  const double mean = function == layernorm ? mean_of([](double x) { return x; }) : 0;
  const double spread = mean_of([&](double x) { return function == softmax ? exp(x) : (x - mean) * (x - mean); });
  for (int sample = threadIdx.x; sample < columns; sample += 32) {
    const i64 column = sampled(sample, columns, args.cols);
    const double x = read_element(args.in, type, first + column);
    double expected = exp(x) / (spread * args.cols);
    if (function != softmax)
      expected = (x - mean) / sqrt(spread + tilecast::norm_epsilon) * read_element(args.weight, type, column);
    if (function == layernorm) expected += read_element(args.bias, type, column);
    pairs[blockIdx.x * columns + sample] = {read_element(args.out, type, first + column), expected};
  }
}

/// A block of one thread for each sample.
extern "C" __global__ void transpose_reference(tilecast::TransposeArguments args, DType type, double2* pairs) {
  const i64 at = sampled(blockIdx.x, gridDim.x, i64{args.rows} * args.cols);
  pairs[blockIdx.x] = {read_element(args.out, type, at),
                       read_element(args.in, type, at % args.rows * args.cols + at / args.rows)};
}
