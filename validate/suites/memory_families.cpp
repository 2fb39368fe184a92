#include <algorithm>

#include "model/memory/geometry.hpp"
#include "validate/suites/families.hpp"

namespace tilecast {
namespace {

constexpr double most_elementwise_bytes = 3e9;
constexpr double most_matrix_bytes = 1.2e9;

DType float_type(Random& random) {
  return random.pick({DType::bf16, DType::bf16, DType::fp32, DType::fp32, DType::fp16});
}

Problem elementwise_of(Random& random, Chain chain, Count least) {
  return {.kernel = Kernel::elementwise,
          .dtype = float_type(random),
          .chain = std::move(chain),
          .elements = random.scale_free(least, Count{1} << 28, bias_row)};
}

Problem one_operation(Random& random) {
  using enum Op;
  return elementwise_of(random, {random.pick({add, add, mul, relu, gelu, silu, scale, exp, sigmoid, tanh, sin})}, 4096);
}

Problem chained(Random& random) {
  using enum Op;
  return elementwise_of(
      random, random.pick<Chain>({{sin, square, add}, {bias, gelu}, {silu, mul}, {mul, add, relu}, {scale, tanh, add}}),
      1 << 16);
}

Problem strided(Random& random) {
  Problem problem = elementwise_of(random, {random.pick({Op::add, Op::relu, Op::gelu})}, 1 << 16);
  problem.stride = random.scale_free(2, 256);
  return problem;
}

Problem divergent(Random& random) {
  using enum Op;
  Problem problem = elementwise_of(random, random.pick<Chain>({{add}, {gelu}, {sin, square, add}}), 1 << 16);
  problem.divergence = random.pick({2, 3, 4, 8, 16, 32});
  return problem;
}

/// Bytes, with the gaps of a stride, and counted once more for every few paths of a branch.
Extent elementwise_extent(const Problem& problem) {
  const double elements =
      problem.elements * (1 + (1.0 + count_inputs(problem.chain, SecondInput::array)) * problem.stride);
  return {elements * element_bytes(problem.dtype) * (1 + problem.divergence / 4.0), elements};
}

std::optional<DrawnSchedule> elementwise_schedule(Random& random, const Problem& /*problem*/) {
  return DrawnSchedule{{.warps = random.pick({8, 8, 8, 8, 1, 2, 4, 16})}};
}

/// Hidden sizes, vocabularies and others, of which a few are not aligned.
template <Kernel kernel>
Problem rows_of(Random& random) {
  const Count usual = random.pick({128, 256, 512, 768, 1024, 2048, 3584, 4096, 5120, 8192, 12288, 16384});
  const Count vocabulary = kernel == Kernel::softmax ? random.pick({32000, 50257, 128256}) : usual;
  const Count aligned = random.scale_free(32, 32768, 8);
  return {.kernel = kernel,
          .dtype = float_type(random),
          .rows = random.scale_free(8, 131072),
          .cols = random.pick({usual, usual, usual, usual, vocabulary, aligned, aligned, aligned + 1})};
}

Extent matrix_extent(const Problem& problem) {
  const double elements = 2.0 * problem.rows * problem.cols;
  return {elements * element_bytes(problem.dtype), elements};
}

std::optional<DrawnSchedule> rowwise_schedule(Random& random, const Problem& problem) {
  RowTiling tiling = row_tiling(problem, {});
  if (random.chance(45)) {
    const int lanes = std::clamp(tiling.lanes() * random.pick({1, 2, 4, 8, 16}) / 4, 2, 1024);
    const int warps = std::max(random.pick({1, 2, 4, 8, 16}), lanes / warp_threads);
    tiling = row_tiling(problem, {.tile_m = warps * warp_threads / lanes, .warps = warps});
  }
  return DrawnSchedule{{.tile_m = tiling.tile_m, .tile_n = tiling.tile_n, .warps = tiling.warps}};
}

Problem transposed(Random& random) {
  const Count unit = random.pick({64, 64, 1024, 1});
  return {.kernel = Kernel::transpose,
          .dtype = random.pick({DType::bf16, DType::bf16, DType::fp32, DType::fp32, DType::int8, DType::fp64}),
          .rows = random.scale_free(std::max<Count>(unit, 128), 32768, unit),
          .cols = random.scale_free(std::max<Count>(unit, 128), 32768, unit)};
}

template <bool staged>
std::optional<DrawnSchedule> transpose_schedule(Random& random, const Problem& problem) {
  const auto side = [&] { return random.pick({32, 64, 64, 128}); };
  const Schedule other{.tile_m = side(), .tile_n = side(), .warps = random.pick({4, 8, 16, 32})};
  const TransposeTiling tiling = transpose_tiling(staged, random.chance(50) ? other : Schedule{});
  if (!transpose_objection(problem.dtype, tiling).empty()) return std::nullopt;
  Schedule schedule{.tile_m = tiling.tile_m, .tile_n = tiling.tile_n, .warps = tiling.warps};
  if (staged) schedule.swizzle = random.chance(60);
  return DrawnSchedule{schedule, transpose_shared_bytes(problem.dtype, tiling)};
}

template <Kernel kernel>
SuiteFamily rowwise_family(std::string_view impl, ScheduleDraw schedule, int cases) {
  return {kernel,
          impl,
          schedule,
          matrix_extent,
          most_matrix_bytes,
          {{"rows", 2, cases, rows_of<kernel>}, {"warm", 0, 3, rows_of<kernel>, warm_cache}}};
}

}  // namespace

std::vector<SuiteFamily> memory_families() {
  using enum Kernel;
  constexpr Conditions unfused{.fuse = false};
  return {
      {elementwise,
       "torch",
       no_schedule,
       elementwise_extent,
       most_elementwise_bytes,
       {{"single", 2, 16, one_operation},
        {"fused", 0, 3, chained},
        {"unfused", 1, 6, chained, unfused},
        {"strided", 1, 8, strided},
        {"warm", 0, 3, one_operation, warm_cache}}},
      {elementwise,
       "simt",
       elementwise_schedule,
       elementwise_extent,
       most_elementwise_bytes,
       {{"single", 1, 24, one_operation},
        {"fused", 1, 14, chained},
        {"unfused", 1, 14, chained, unfused},
        {"strided", 1, 22, strided},
        {"divergent", 1, 22, divergent},
        {"warm", 0, 6, one_operation, warm_cache}}},
      rowwise_family<softmax>("torch", no_schedule, 24),
      rowwise_family<softmax>("simt", rowwise_schedule, 50),
      rowwise_family<layernorm>("torch", no_schedule, 16),
      rowwise_family<layernorm>("simt", rowwise_schedule, 50),
      rowwise_family<rmsnorm>("torch", no_schedule, 16),
      rowwise_family<rmsnorm>("simt", rowwise_schedule, 50),
      {transpose,
       "naive",
       transpose_schedule<false>,
       matrix_extent,
       most_matrix_bytes / 6,
       {{"matrix", 2, 50, transposed}, {"warm", 0, 3, transposed, warm_cache}}},
      {transpose,
       "simt",
       transpose_schedule<true>,
       matrix_extent,
       most_matrix_bytes / 2,
       {{"matrix", 3, 60, transposed}, {"warm", 0, 3, transposed, warm_cache}}},
  };
}

}  // namespace tilecast
