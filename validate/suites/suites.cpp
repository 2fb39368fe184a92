#include "validate/suites/suites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "model/errors.hpp"
#include "model/input/text.hpp"
#include "model/suggest.hpp"
#include "validate/suites/schedules.hpp"
#include "validate/suites/shapes.hpp"

namespace tilecast {
namespace {

constexpr std::array<std::string_view, 2> suite_names{"quick", "full"};

constexpr double most_elements = 1.2e9;  // as in the recorded tables
constexpr int schedules_for_each_problem = 100;
constexpr int problems_for_each_case = 10'000;
constexpr int ampere = 80;  // every kernel with a schedule, and FlashAttention-2, needs asynchronous copies

constexpr Conditions warm{.cache = Cache::warm};
constexpr Conditions sustained{.cache = Cache::warm, .load = Load::sustained};

/// Cases of one kind of shape.
struct Draw {
  std::string_view label;
  int quick = 0;
  int full = 0;
  Problem (*problem)(Random&) = nullptr;
  Conditions conditions;
};

struct Family {
  Kernel kernel;
  std::string_view impl;
  ScheduleDraw schedule;
  double most_work;  ///< in operations: a few milliseconds on an H100 for 16-bit, aligned operands
  std::vector<Draw> draws;
  std::optional<DType> dtype;  ///< the only type that it takes
};

template <DType Type>
Problem gemm_of(Random& random) {
  return typed_gemm(random, Type);
}

std::vector<Draw> simple_gemm_draws(int sustained_cases) {
  return {{"random", 4, 70, aligned_gemm},    {"unaligned", 1, 15, unaligned_gemm},
          {"batched", 1, 8, batched_gemm},    {"tiny", 1, 6, tiny_gemm},
          {"warm", 0, 6, aligned_gemm, warm}, {"sustained", 0, sustained_cases, aligned_gemm, sustained}};
}

/// To add a family: its line here, and its shapes and schedules if they are new.
std::vector<Family> families() {
  using enum Kernel;
  return {
      {gemm,
       "cublas",
       no_schedule,
       3e12,
       {{"llm_prefill", 3, 25, llm_prefill},
        {"llm_decode", 3, 25, llm_decode},
        {"random", 6, 50, aligned_gemm},
        {"batched", 2, 15, batched_gemm},
        {"square", 1, 10, square_gemm},
        {"unaligned", 2, 20, unaligned_gemm},
        {"fp8", 1, 8, gemm_of<DType::fp8>},
        {"int8", 1, 8, gemm_of<DType::int8>},
        {"tf32", 1, 8, gemm_of<DType::tf32>},
        {"fp32", 1, 8, gemm_of<DType::fp32>},
        {"warm", 2, 20, aligned_gemm, warm},
        {"sustained", 1, 10, llm_prefill, sustained}}},
      {gemm, "triton", triton_gemm_schedule, 3e11, {{"tiles", 3, 36, tiled_gemm}, {"warm", 0, 4, tiled_gemm, warm}}},
      {gemm, "naive", naive_schedule, 4e9, simple_gemm_draws(0), DType::fp32},
      {gemm, "simt", simt_schedule, 8e10, simple_gemm_draws(1), DType::fp32},
      {gemm, "wmma", wmma_schedule, 5e11, simple_gemm_draws(1)},
      {gemm,
       "mma",
       mma_gemm_schedule,
       1e12,
       {{"random", 4, 50, aligned_gemm},
        {"llm_prefill", 1, 10, llm_prefill},
        {"llm_decode", 2, 15, llm_decode},
        {"unaligned", 1, 12, unaligned_gemm},
        {"batched", 1, 8, batched_gemm},
        {"tiny", 1, 5, tiny_gemm},
        {"tf32", 1, 10, gemm_of<DType::tf32>},
        {"int8", 1, 10, gemm_of<DType::int8>},
        {"warm", 1, 10, aligned_gemm, warm},
        {"sustained", 0, 3, llm_prefill, sustained}}},
      {flash_attn,
       "fa2",
       no_schedule,
       3e12,
       {{"forward", 5, 40, attention_prefill},
        {"decode", 3, 20, attention_decode},
        {"warm", 0, 6, attention_prefill, warm},
        {"sustained", 0, 2, attention_prefill, sustained}}},
      {flash_attn,
       "cudnn",
       no_schedule,
       3e12,
       {{"forward", 2, 20, attention_prefill},
        {"decode", 1, 10, attention_decode},
        {"sustained", 0, 2, attention_prefill, sustained}}},
      {flash_attn, "triton", triton_attention_schedule, 6e11, {{"tiles", 2, 20, tiled_attention}}},
      {flash_attn,
       "unfused",
       unfused_schedule,
       2e11,
       {{"forward", 4, 75, attention_prefill},
        {"ragged", 1, 22, attention_ragged},
        {"decode", 1, 12, attention_decode},
        {"warm", 0, 6, attention_prefill, warm}}},
      {flash_attn,
       "mma",
       mma_attention_schedule,
       1e12,
       {{"forward", 5, 70, attention_prefill},
        {"ragged", 2, 28, attention_ragged},
        {"decode", 3, 30, attention_decode},
        {"warm", 1, 6, attention_prefill, warm},
        {"sustained", 0, 2, attention_prefill, sustained}}},
  };
}

bool is_wanted(const Family& family, const FamilyFilter& filter) {
  return filter.keeps({.kernel = std::string(name(family.kernel)), .impl = std::string(family.impl)});
}

/// Slower types and unaligned rows get less work, so that no case takes much longer than the others.
bool is_small_enough(const Family& family, const Problem& problem) {
  double slowdown = problem.dtype == DType::fp32 && !family.dtype ? 20 : problem.dtype == DType::tf32 ? 2 : 1;
  if (problem.kernel == Kernel::gemm && (problem.n | problem.k) % 8 != 0 && !family.dtype) slowdown *= 4;
  return slowdown * work_of(problem) <= family.most_work && elements_of(problem) <= most_elements;
}

std::optional<Case> draw_case(const Family& family, const Draw& draw, Random random, const Hardware& hardware) {
  for (int problems = 0; problems < problems_for_each_case; ++problems) {
    Problem problem = draw.problem(random);
    problem.dtype = family.dtype.value_or(problem.dtype);
    if (!is_small_enough(family, problem)) continue;
    for (int schedules = 0; schedules < schedules_for_each_problem; ++schedules) {
      const auto drawn = family.schedule(random, problem);
      if (drawn && drawn->shared_bytes <= hardware.shared.max_block_bytes) {
        return Case{problem, std::string(family.impl), drawn->schedule, draw.conditions};
      }
    }
  }
  return std::nullopt;
}

bool can_run(const Case& request, const Hardware& hardware) {
  const DType dtype = request.problem.dtype;
  const bool has_type = dtype == DType::fp32 || hardware.tensor.flops_per_clock[dtype] > 0;
  return has_type && (request.impl == "cublas" || hardware.compute_capability >= ampere);
}

}  // namespace

Suite parse_suite(std::string_view text) {
  const auto* found = std::ranges::find(suite_names, lower_case(text));
  if (found == suite_names.end()) throw InputError(unknown_name_message("suite", text, suite_names));
  return static_cast<Suite>(found - suite_names.begin());
}

void check_in_suites(const FamilyFilter& filter) {
  const std::vector<Family> all = families();
  std::vector<std::string_view> impls;
  for (const Family& family : all) {
    if (is_wanted(family, {.kernels = filter.kernels}) && std::ranges::count(impls, family.impl) == 0)
      impls.push_back(family.impl);
  }
  if (impls.empty()) throw InputError(fmt::format("no suite has the kernel {}", fmt::join(filter.kernels, ", ")));
  for (const std::string& impl : filter.impls) {
    if (std::ranges::count(impls, impl) == 0) throw InputError(unknown_name_message("implementation", impl, impls));
  }
}

std::vector<SourcedCase> draw_suite(Suite suite, std::uint64_t seed, const FamilyFilter& filter,
                                    const std::shared_ptr<const Spec>& spec) {
  std::vector<SourcedCase> cases;
  for (const Family& family : families()) {
    if (!is_wanted(family, filter)) continue;
    for (const Draw& draw : family.draws) {
      for (int index = 0; index < (suite == Suite::quick ? draw.quick : draw.full); ++index) {
        const Random random(seed, fmt::format("{} {} {} {}", name(family.kernel), family.impl, draw.label, index));
        const auto request = draw_case(family, draw, random, spec->hardware);
        if (!request || !can_run(*request, spec->hardware)) continue;
        cases.push_back({.request = *request, .spec = spec});
        cases.back().extras.set("label", std::string(draw.label));
      }
    }
  }
  return cases;
}

}  // namespace tilecast
