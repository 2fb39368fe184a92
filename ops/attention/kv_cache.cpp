#include "ops/attention/kv_cache.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "ops/attention/ragged.hpp"

namespace tilecast {

// Within a page the heads lie side by side, so one head's rows are a view with a pitch.
void add_cache_array(const std::string& name, const MatrixShape& shape, Count width, const AttentionProblem& problem,
                     std::vector<Array>& arrays) {
  Array array = array_of(name, kv_type(problem), {shape[0], shape[1], width});
  if (problem.page_size) {
    array.pitch = checked_product("elements", {problem.kv_heads, width});
    array.view_of = name + "_pages";
    arrays.push_back(
        array_of(array.view_of, kv_type(problem), {ceil_div(shape[0] * shape[1], problem.kv_heads), *array.pitch}));
  }
  arrays.push_back(std::move(array));
}

Array page_table(const MatrixShape& keys, Count page_size) {
  return array_of("pages", DType::int32, {keys[0], ceil_div(keys[1], page_size)});
}

Action first_page_lookup(const Affine& kv_head) {
  return {.loads = {{.array = "pages", .box = {{1, kv_head}, {}}, .width_bytes = register_bytes}}};
}

// As in vLLM, a block takes one token. It reads where that goes, and then copies its keys and its values.
Lowered with_cache_write(PricedPlan plan, const Request<AttentionProblem>& request) {
  constexpr int most_threads = 512;
  const AttentionProblem& problem = request.problem;
  const CompiledCode& code = request.fitted.counted["elementwise"];
  const Tuning& tuning = request.fitted[plan.family == "fa2.paged" ? "fa2.paged" : "fa3.paged"];
  const Count tokens = std::llround(batch_totals(problem).queries);
  const auto threads =
      std::min<Count>({problem.kv_heads * problem.head_dim, most_threads, request.hardware.sm.max_threads_per_block});
  Plan facts = *plan.facts;
  Role role{.warps = static_cast<int>(ceil_div(threads, warp_threads))};
  facts.arrays.push_back(array_of("slots", DType::fp64, {tokens}));
  role.prologue.push_back({.loads = {{.array = "slots", .box = {tiled(1, Affine::x)}, .width_bytes = 8}},
                           .work = code("thread") + Work{.alu = tuning.append_ops}});
  for (const std::string cache : {"k", "v"}) {
    if (cache == "v" && is_latent(problem)) break;
    const Count width = problem.kv_heads * (cache == "k" ? problem.head_dim : value_width(problem));
    facts.arrays.push_back(array_of("new_" + cache, problem.dtype, {tokens, width}));
    facts.arrays.push_back(array_of("appended_" + cache, kv_type(problem), {tokens, width}));
    facts.arrays.back().view_of = problem.page_size ? cache + "_pages" : cache;
    const std::vector<Side> row{tiled(1, Affine::x), {width}};
    role.prologue.push_back(
        {.loads = {{"new_" + cache, row}}, .work = code("packet", 2), .stores = {{"appended_" + cache, row}}});
    plan.compulsory_read_bytes += (element_bytes(problem.dtype) - stored_bytes(kv_type(problem))) * tokens * width;
    plan.compulsory_write_bytes += stored_bytes(kv_type(problem)) * tokens * width;
  }
  facts.launches.push_back({.name = "append_kv", .grid = {{tokens, 1, 1, 1}}, .roles = {std::move(role)}});
  run_last_launch_first(facts);
  ++plan.main_launch;
  return repriced(std::move(plan), std::move(facts), request.hardware);
}

}  // namespace tilecast
