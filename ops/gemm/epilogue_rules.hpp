#pragma once

// How much of an epilogue shares the GEMM's launch, for the model and the runner alike.

#include <algorithm>
#include <string_view>

#include "ops/chain.hpp"
#include "ops/gemm/problem.hpp"

namespace tilecast {

inline constexpr int pool_window = pool_side * pool_side;

/// `maxpool` keeps the largest of each window of outputs, and drops an odd last row or column.
constexpr bool has_pool(const Chain& chain) { return std::ranges::count(chain, Op::maxpool) > 0; }

/// `swiglu` makes one result of each gate and its value.
constexpr int columns_for_a_result(const Chain& chain) { return std::ranges::count(chain, Op::swiglu) > 0 ? 2 : 1; }

/// The matrix that an epilogue works on. Each operator that has epilogues has a `result_shape` of its problem.
struct ResultShape {
  DType type = DType::bf16;
  Count rows = 0;
  Count columns = 0;
  Count height = 0;  ///< of an image, if the rows are its pixels
  Count width = 0;
};

constexpr ResultShape result_shape(const GemmProblem& problem) {
  return {output_type(problem), problem.batch * problem.m, problem.n / columns_for_a_result(problem.chain)};
}

struct EpilogueParts {
  Chain fused;
  Chain apart;  ///< each of these is a launch of its own
};

/// cuBLASLt and cuSPARSELt fuse a bias and then one activation, and cuBLASLt a residual before that too. cuDNN fuses
/// all that comes before a pooling, and our own kernels all that comes before a residual or a gate.
constexpr EpilogueParts epilogue_parts(std::string_view impl, const Chain& chain, bool fuse) {
  auto end = chain.end();
  if (!fuse || impl == "deepgemm") {
    end = chain.begin();
  } else if (impl == "cudnn") {
    end = std::ranges::find(chain, Op::maxpool);
  } else if (impl == "cublas" || impl == "cusparselt") {
    end = chain.begin();
    const auto take = [&](bool able, Op op) { end += able && end != chain.end() && *end == op ? 1 : 0; };
    take(impl == "cublas", Op::add);
    take(true, Op::bias);
    take(impl == "cublas", Op::add);
    if (end != chain.end() && (*end == Op::relu || *end == Op::gelu)) ++end;
  } else if (impl != "triton" && impl != "cutlass") {
    end = std::ranges::find_if(chain, [](Op op) { return op == Op::add || op == Op::swiglu; });
  }
  return {{chain.begin(), end}, {end, chain.end()}};
}

/// Why a chain cannot follow a kernel's GEMM, or nothing.
constexpr std::string_view epilogue_objection(Kernel kernel, const Chain& chain) {
  const auto is_listed = [&](Op op) {
    return op == Op::bias || op == Op::relu || op == Op::gelu ||
           (kernel == ops::gemm ? op == Op::add || op == Op::swiglu : op == Op::maxpool);
  };
  if (kernel == ops::gemm && has_pool(chain))
    return "maxpool needs an image, so only conv2d has it; the epilogue of gemm takes bias, relu, gelu, add and swiglu";
  if (!std::ranges::all_of(chain, is_listed))
    return "an epilogue takes only bias, relu and gelu, with add and swiglu after gemm and maxpool after conv2d; the "
           "other operations are for elementwise";
  if (std::ranges::count(chain, Op::add) > 1) return "an epilogue can have only one add";
  if (columns_for_a_result(chain) > 1 && std::ranges::find(chain, Op::swiglu) + 1 != chain.end())
    return "swiglu halves the columns, so it must come last";
  return std::ranges::count(chain, Op::maxpool) > 1 ? "an epilogue can have only one maxpool" : "";
}

}  // namespace tilecast
