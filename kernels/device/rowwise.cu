// Softmax and the norms, with one reduction over each row. Parameters: TYPE, FUNCTION, ALIGNED (rows start at multiples
// of 16 bytes), HELD (packets that a thread keeps in registers), REREADS (the row is longer than that), REGISTERS.
#include "chain.cuh"
#include "memory_arguments.cuh"
#include "packet.cuh"

namespace {

using tilecast::RowFunction;
using Values = Packet<DType{TYPE}>;
constexpr RowFunction function{FUNCTION};
constexpr int width = Values::width;
constexpr int round_packets = 4;  // in flight, beyond those that are held

/// What a thread knows of a row. For the online softmax: the largest exponent of two so far, and the sum of the powers
/// relative to it. For the norms: the sums of the values and of their squares, about a pivot.
struct Summary {
  static constexpr float floor = -1e30f;  // finite, so that differences of maxima are never NaN

  float first = function == RowFunction::softmax ? floor : 0;
  float second = 0;

  DEVICE void add(const Values& values, float pivot) {
    if constexpr (function == RowFunction::softmax) {
      float largest = values[0];
      unrolled<width>([&](int i) { largest = fmaxf(largest, values[i]); });
      rescale(fmaxf(first, largest * log2_e));
      unrolled<width>([&](int i) { second += fast_exp2(values[i] * log2_e - first); });
    } else {
      unrolled<width>([&](int i) {
        const float value = function == RowFunction::layernorm ? values[i] - pivot : values[i];
        first += value;
        second += value * value;
      });
    }
  }

  DEVICE void rescale(float top) {
    second *= fast_exp2(first - top);
    first = top;
  }

  /// Over each aligned group of `lanes` lanes.
  DEVICE void merge(int lanes) {
    const auto across = [&](float value, auto combine) {
      unrolled<5>([&](int step) {
        if (1 << step < lanes) value = combine(value, __shfl_xor_sync(all_lanes, value, 1 << step));
      });
      return value;
    };
    const auto sum = [](float a, float b) { return a + b; };
    if (function == RowFunction::softmax) rescale(across(first, [](float a, float b) { return fmaxf(a, b); }));
    if (function == RowFunction::layernorm) first = across(first, sum);
    second = across(second, sum);
  }
};

DEVICE Summary merge_row(Summary summary, int lanes) {
  __shared__ float2 of_warp[32];
  summary.merge(lanes);
  if (lanes <= 32) return summary;
  const u32 warp = threadIdx.x / 32, warps = lanes / 32;
  if (threadIdx.x % 32 == 0) of_warp[warp] = {summary.first, summary.second};
  __syncthreads();
  const float2 other = of_warp[(warp & -warps) + (threadIdx.x & (warps - 1))];
  summary = {other.x, other.y};
  summary.merge(warps);
  return summary;
}

}  // namespace

extern "C" __global__ void __maxnreg__(REGISTERS) rowwise(const tilecast::RowwiseArguments args) {
  const int lanes = 1 << args.lanes_log2, lane = threadIdx.x & (lanes - 1), span = lanes * width;
  const int row = blockIdx.x * (blockDim.x >> args.lanes_log2) + (threadIdx.x >> args.lanes_log2);
  const int cols = row < args.rows ? args.cols : 0;  // threads without a row still take part in the reduction
  const i64 first = i64{min(row, args.rows - 1)} * args.cols;
  const char* const in = static_cast<const char*>(args.in) + first * Values::bytes;
  char* const out = static_cast<char*>(args.out) + first * Values::bytes;

  // Whole packets run from `head` to `end`. The few elements on either side go one by one.
  const int head = ALIGNED ? 0 : min(static_cast<int>(-first & (width - 1)), cols);
  const int end = ALIGNED ? cols : cols - (cols - head) % width;
  const int start = head + lane * width;

  // Places beyond the row get a value that adds nothing. A layer norm's pivot is the row's first value, which keeps
  // its variance exact when the mean is large.
  u32 fill = function == RowFunction::layernorm ? Values::load_one(in, 0) : 0;
  if (function == RowFunction::softmax) fill = Values::of([](int) { return -infinity(); }).words[0];
  const Values filler = Values::of_bits([&](int) { return fill; });
  const float pivot = filler[0];
  const auto for_the_edges = [&](auto body) {
    for (int edge = lane; !ALIGNED && edge < cols - (end - head); edge += lanes) {
      const int column = edge < head ? edge : end + edge - head;
      body(Values::gather(in, column, 1, 1, fill), column, true);
    }
  };
  // Where a part of the row must stay in L2 between the passes, all else is marked as the first to leave.
  const auto read = [&](int column, bool last_time) {
    return column < end ? Values::load(in, column, REREADS && last_time) : filler;
  };
  const auto for_the_rest = [&](bool last_time, auto body) {
    for (int column = start + HELD * span; REREADS && column < end; column += round_packets * span) {
      Values round[round_packets];
      unrolled<round_packets>([&](int i) { round[i] = read(column + i * span, last_time); });
      unrolled<round_packets>([&](int i) { body(round[i], column + i * span, false); });
    }
  };

  // The rest comes first here and last below, so that its rounds have the registers of the held packets.
  Summary summary;
  const auto add = [&](const Values& values, int, bool) { summary.add(values, pivot); };
  for_the_rest(false, add);
  Values held[HELD];
  unrolled<HELD>([&](int i) { held[i] = read(start + i * span, true); });
  for_the_edges(add);
  unrolled<HELD>([&](int i) { summary.add(held[i], pivot); });
  summary = merge_row(summary, lanes);

  const float share = fast_reciprocal(args.cols);
  const float mean = function == RowFunction::layernorm ? summary.first * share : 0;
  const float factor = function == RowFunction::softmax
                           ? fast_reciprocal(summary.second)
                           : rsqrtf(fmaxf(summary.second * share - mean * mean, 0) + tilecast::norm_epsilon);
  const auto write = [&](const Values& packed, int column, bool single) {
    if (!single && column >= end) return;
    // Kept unpacked since the first pass, 16-bit values would need twice the registers.
    const Values values = Values::bytes == 2 ? packed.disguised(0) : packed;
    const auto parameters = [&](const void* data) {
      return ALIGNED ? Values::load(data, column) : Values::gather(data, column, 1, single ? 1 : width);
    };
    Values weight, bias;
    if (function != RowFunction::softmax) weight = parameters(args.weight);
    if (function == RowFunction::layernorm) bias = parameters(args.bias);
    const Values results = Values::of([&](int i) {
      if (function == RowFunction::softmax) return fast_exp2(values[i] * log2_e - summary.first) * factor;
      if (function == RowFunction::rmsnorm) return values[i] * factor * weight[i];
      return (values[i] - (pivot + mean)) * factor * weight[i] + bias[i];
    });
    if (single) {
      results.scatter(out, column, 1, 1);
    } else {
      results.store(out, column, REREADS);
    }
  };
  unrolled<HELD>([&](int i) { write(held[i], start + i * span, false); });
  for_the_edges(write);
  for_the_rest(true, write);
}
