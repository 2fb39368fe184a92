#include "analysis/explain/operators.hpp"

#include <algorithm>

#include "analysis/explain/attention.hpp"

#include "analysis/explain/experts.hpp"
#include "analysis/explain/memory_bound.hpp"
#include "analysis/explain/products.hpp"

namespace tilecast {
namespace {

constexpr FreeSize batch{"batch", &Problem::batch};
constexpr std::string_view beside_attention = "the softmax, copies, shared memory, epilogues and barriers";

std::vector<Suggestion> smaller_kv_cache(const Predicted& subject, const Hardware& /*hardware*/) {
  if (subject.prediction.bound != "dram") return {};
  Case changed = subject.request;
  changed.problem.kv_dtype = DType::fp8;
  return {{Fix::Kind::precision, "keep keys and values in fp8, if its precision will do", changed}};
}

}  // namespace

OperatorNotes notes_on(Kernel kernel) {
  static const std::vector<OperatorNotes> table{
      {.kernel = Kernel::gemm,
       .loop = "K",
       .splits_anywhere = true,
       .free_sizes = {{"m", &Problem::m, &Schedule::tile_m}, {"n", &Problem::n, &Schedule::tile_n}, batch},
       .causes = epilogue_causes,
       .suggestions = epilogue_suggestions},
      {.kernel = Kernel::flash_attn,
       .other_work = beside_attention,
       .loop = "the keys",
       .splits_anywhere = true,
       .free_sizes = {batch},
       .causes = score_causes,
       .suggestions = smaller_kv_cache},
      {.kernel = Kernel::flash_attn_bwd,
       .other_work = beside_attention,
       .loop = "the queries",
       .free_sizes = {batch},
       .causes = score_causes},
      {.kernel = Kernel::grouped_gemm, .loop = "K", .causes = routing_causes, .suggestions = narrower_experts},
      {.kernel = Kernel::elementwise, .causes = elementwise_causes, .suggestions = elementwise_suggestions},
      {.kernel = Kernel::transpose, .causes = transpose_causes},
      {.kernel = Kernel::conv2d,
       .other_work = "gathering from the image, shared memory, epilogues and barriers",
       .loop = "K",
       .free_sizes = {batch},
       .causes = conv_causes,
       .suggestions = conv_suggestions},
  };
  const auto found = std::ranges::find(table, kernel, &OperatorNotes::kernel);
  return found == table.end() ? OperatorNotes{kernel} : *found;
}

}  // namespace tilecast
