#include "validate/suites/suites.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "model/errors.hpp"
#include "model/input/text.hpp"
#include "model/suggest.hpp"
#include "validate/suites/families.hpp"

namespace tilecast {
namespace {

constexpr std::array<std::string_view, 2> suite_names{"quick", "full"};

constexpr double most_elements = 1.2e9;  // as in the recorded tables
constexpr int schedules_for_each_problem = 100;
constexpr int problems_for_each_case = 10'000;

/// One line for each file of families.
constexpr std::array family_lists{
    gemm_families,
    attention_families,
};

std::vector<SuiteFamily> families() {
  std::vector<SuiteFamily> all;
  for (const auto list : family_lists) std::ranges::move(list(), std::back_inserter(all));
  return all;
}

bool is_wanted(const SuiteFamily& family, const FamilyFilter& filter) {
  return filter.keeps({.kernel = std::string(name(family.kernel)), .impl = std::string(family.impl)});
}

std::optional<Case> draw_case(const SuiteFamily& family, const ShapeDraw& draw, Random random,
                              const Hardware& hardware) {
  for (int problems = 0; problems < problems_for_each_case; ++problems) {
    Problem problem = draw.problem(random);
    problem.dtype = family.dtype.value_or(problem.dtype);
    const Extent extent = family.extent(problem);
    if (extent.work > family.most_work || extent.elements > most_elements) continue;
    for (int schedules = 0; schedules < schedules_for_each_problem; ++schedules) {
      const auto drawn = family.schedule(random, problem);
      if (drawn && drawn->shared_bytes <= hardware.shared.max_block_bytes) {
        return Case{problem, std::string(family.impl), drawn->schedule, draw.conditions};
      }
    }
  }
  return std::nullopt;
}

bool has_type(DType dtype, const Hardware& hardware) {
  return dtype == DType::fp32 || hardware.tensor.flops_per_clock[dtype] > 0;
}

}  // namespace

Suite parse_suite(std::string_view text) {
  const auto* found = std::ranges::find(suite_names, lower_case(text));
  if (found == suite_names.end()) throw InputError(unknown_name_message("suite", text, suite_names));
  return static_cast<Suite>(found - suite_names.begin());
}

void check_in_suites(const FamilyFilter& filter) {
  const std::vector<SuiteFamily> all = families();
  std::vector<std::string_view> impls;
  for (const SuiteFamily& family : all) {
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
  for (const SuiteFamily& family : families()) {
    if (!is_wanted(family, filter) || !family.runs_on(spec->hardware)) continue;
    for (const ShapeDraw& draw : family.draws) {
      for (int index = 0; index < (suite == Suite::quick ? draw.quick : draw.full); ++index) {
        const Random random(seed, fmt::format("{} {} {} {}", name(family.kernel), family.impl, draw.label, index));
        const auto request = draw_case(family, draw, random, spec->hardware);
        if (!request || !has_type(request->problem.dtype, spec->hardware)) continue;
        cases.push_back({.request = *request, .spec = spec});
        cases.back().extras.set("label", std::string(draw.label));
      }
    }
  }
  return cases;
}

}  // namespace tilecast
