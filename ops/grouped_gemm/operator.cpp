#include "ops/grouped_gemm/operator.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "ops/drawer.hpp"
#include "ops/gemm/storage.hpp"
#include "ops/options/access.hpp"
#include "ops/shared/triton_dot.hpp"

namespace tilecast {
namespace {

std::string expert_sizes_text(const GroupedGemmProblem& p) {
  return fmt::format("experts={} m={} n={} k={}", p.experts, p.tokens * p.top_k, p.n, p.k);
}

void expert_sizes(Drawer& d, Count longest) {
  const Count experts = d.size(256);
  d.set("experts", experts);
  d.set("top_k", d.size(std::min<Count>(experts, 8)));
  for (const char* side : {"tokens", "n", "k"}) d.set(side, d.length(longest));
}

Implementation grouped_implementation(std::string_view impl, Lowered (*lower)(const Request<GroupedGemmProblem>&),
                                      ScheduleSpace (*space)(const Request<GroupedGemmProblem>&)) {
  const auto checked = [=](const Request<GroupedGemmProblem>& request) -> Lowered {
    if (auto refusal = require_storage(impl, Storage::narrow_weights, as_gemm(request.problem)))
      return std::move(*refusal);
    return lower(request);
  };
  return implementation(impl, checked, space);
}

}  // namespace

std::string_view usual_grouped_gemm(const GroupedGemmProblem& problem, const Hardware& hardware) {
  const bool beyond_triton = problem.dtype == DType::int4 || facts(problem.dtype).scale_block > 0;
  return beyond_triton || require_triton_type(problem.dtype, hardware) ? "cutlass" : "triton";
}

std::vector<Operator> grouped_gemm_operators() {
  using P = GroupedGemmProblem;
  return {
      {.blank = P{},
       .options = {{"n", "4096", size_access(&P::n)},
                   {"k", "4096", size_access(&P::k)},
                   {"weight_dtype", "", type_access(&P::weight_dtype)},
                   {"experts", "8", size_access(&P::experts), "weight matrices of k by n"},
                   {"top_k", "2", size_access(&P::top_k), "experts that each token goes to"},
                   {"tokens", "4096", size_access(&P::tokens), "rows before they are routed"}},
       .implementations = {grouped_implementation("triton", lower_triton_grouped_gemm, triton_grouped_gemm_space),
                           grouped_implementation("cutlass", lower_cutlass_grouped_gemm, cutlass_grouped_gemm_space)},
       .usual_implementation = usual_grouped_gemm,
       .schedule = ScheduleForm::tile_with_depth,
       .spellings = "groupgemm groupedmatmul",
       .classify = +[](const P& problem, CaseKind& kind) { add_stored_type(problem.weight_dtype, kind); },
       .sizes_text = expert_sizes_text,
       .notes = {.loop = "K", .causes = routing_causes, .suggestions = narrower_experts},
       .families = expert_families,
       .draw_sizes = expert_sizes}};
}

}  // namespace tilecast
