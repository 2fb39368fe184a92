// Recomputes sampled rows of the gradients of attention in fp64. It shares no indexing or masking with the kernels that
// it checks. A row of the gradient of Q comes from Q, K, V and the output's gradient alone. Rows of K and V need the
// softmax of every query, and take its log-sum and output from the forward pass.
#include "backward_arguments.cuh"
#include "common.cuh"

namespace {

constexpr int warps = 16, most_dims = 256, per_lane = most_dims / 32;

/// Sums of two rows and of three numbers, over the keys or queries that the block has visited.
struct Totals {
  double rows[2][most_dims];
  double weights, weighted, squares;
};

struct Inputs {
  const tilecast::BackwardArguments& arrays;
  DType type;
  i64 head_dim;
  bool causal;
  i64 window;

  DEVICE bool sees(i64 query, i64 key) const {
    const i64 own_key = query + arrays.mask.seq_kv - arrays.mask.seq_q;
    return !((causal || window > 0) && key > own_key) && !(window > 0 && own_key - key >= window);
  }

  DEVICE double dot(const void* a, i64 a_row, const void* b, i64 b_row) const {
    double sum = 0;
    for (int dim = threadIdx.x % 32; dim < head_dim; dim += 32) {
      sum += read_element(a, type, a_row * head_dim + dim) * read_element(b, type, b_row * head_dim + dim);
    }
    return lane_sum(sum);
  }

  DEVICE void add_row(double (&sums)[per_lane], double factor, const void* matrix, i64 row) const {
#pragma unroll
    for (int i = 0; i < per_lane; ++i) {
      const int dim = 32 * i + threadIdx.x % 32;
      if (dim < head_dim) sums[i] += factor * read_element(matrix, type, row * head_dim + dim);
    }
  }
};

}  // namespace

/// One block of 16 warps for each sampled row of Q, or of K and V. It writes (found, expected) for one row, or for two,
/// over the size that the row's weights give it: early causal rows are large, and must not hide the others.
extern "C" __global__ void __launch_bounds__(32 * warps)
    backward_reference(const __grid_constant__ tilecast::BackwardArguments arrays, DType type, i64 head_dim,
                       bool causal, i64 window, bool of_keys, i64 rows, double2* samples) {
  const Inputs in{arrays, type, head_dim, causal, window};
  const i64 seq_q = arrays.mask.seq_q, seq_kv = arrays.mask.seq_kv, group_rows = arrays.group * seq_q;
  const u32 sample = blockIdx.x;
  const i64 row = rows <= gridDim.x ? sample : sample == 0 ? 0 : sample == 1 ? rows - 1 : scramble(sample) % rows;
  const i64 kv_head = row / (of_keys ? seq_kv : group_rows);
  const double scale = rsqrt(static_cast<double>(head_dim));

  double sums[2][per_lane] = {}, weights = 0, weighted = 0, squares = 0;
  for (i64 other = threadIdx.x / 32; other < (of_keys ? group_rows : seq_kv); other += warps) {
    const i64 q_row = of_keys ? kv_head * group_rows + other : row, kv_row = of_keys ? row : kv_head * seq_kv + other;
    if (!in.sees(static_cast<u32>(q_row) % static_cast<u32>(seq_q), kv_row - kv_head * seq_kv)) continue;
    const double log_sum = of_keys ? arrays.log_sums[q_row] * log(2.0) : 0;
    const double weight = exp(scale * in.dot(arrays.q, q_row, arrays.k, kv_row) - log_sum);
    const double gradient = in.dot(arrays.out_gradient, q_row, arrays.v, kv_row);
    if (of_keys) {
      in.add_row(sums[0], weight * (gradient - in.dot(arrays.out_gradient, q_row, arrays.out, q_row)), arrays.q, q_row);
      in.add_row(sums[1], weight, arrays.out_gradient, q_row);
    } else {
      in.add_row(sums[0], weight * gradient, arrays.k, kv_row);
      in.add_row(sums[1], weight, arrays.k, kv_row);
    }
    weights += weight, weighted += weight * gradient, squares += weight * weight;
  }

  __shared__ Totals all;
  for (int i = threadIdx.x; i < sizeof(Totals) / sizeof(double); i += blockDim.x)
    reinterpret_cast<double*>(&all)[i] = 0;
  for (int turn = 0; turn < warps; ++turn) {
    __syncthreads();
    if (threadIdx.x / 32 != turn) continue;
#pragma unroll
    for (int i = 0; i < 2 * per_lane; ++i) all.rows[i % 2][i / 2 * 32 + threadIdx.x % 32] += sums[i % 2][i / 2];
    if (threadIdx.x % 32 == 0) all.weights += weights, all.weighted += weighted, all.squares += squares;
  }
  __syncthreads();
  const u32 dim = threadIdx.x;
  if (dim >= head_dim) return;
  const double total = of_keys || all.weights == 0 ? 1 : all.weights, size = fmax(sqrt(all.squares) / total, 1e-4);
  const auto report = [&](i64 at, const void* found, i64 found_row, double expected) {
    samples[at * head_dim + dim] = {read_element(found, type, found_row * head_dim + dim) / size, expected / size};
  };
  if (of_keys) {
    report(2 * sample, arrays.kv_gradients, row, scale * all.rows[0][dim]);
    report(2 * sample + 1, arrays.kv_gradients, rows + row, all.rows[1][dim]);
  } else {
    report(sample, arrays.q_gradient, row,
           scale * (all.rows[0][dim] - all.weighted / total * all.rows[1][dim]) / total);
  }
}
