#include "fit/rows.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>
#include <random>
#include <tuple>

#include "analysis/parallel.hpp"
#include "ops/implementations.hpp"

namespace tilecast {
namespace {

constexpr double even_group = 100;  // rows, each of which then weighs 1

constexpr double own_weight = 1.5;  // of kernels that have no constants, and so show the mechanisms alone

/// Tables of single mechanisms and of schedules side by side would otherwise be drowned by the many random shapes.
double table_weight(const std::string& table) {
  static const std::map<std::string, double> weights{
      {"attention_tiles", 1.5}, {"backward_libraries", 3},  {"elementwise", 3.3},         {"gemm", 1.3},
      {"gemm_sustained", 2},    {"gemm_tiles", 8},          {"grouped_suites", 2},        {"own_backward_mma", 2.5},
      {"own_elementwise", 2.5}, {"own_gemm_wgmma", 3},      {"own_gemm_wgmma_suites", 3}, {"rowwise", 2},
      {"rowwise_lengths", 2},   {"triton_gemm_suites", 1.5}};
  const auto found = weights.find(table);
  return found == weights.end() ? 1 : found->second;
}

std::string_view method_of(const Sample& sample, bool of_a_library) {
  const Case& request = sample.request;
  if (!sample.time_us) return ", counters";
  if (request.conditions.load == Load::sustained && of_a_library) return ", sustained";
  if (request.conditions.timer != TimerKind::device && of_a_library) return ", timers";
  return of_a_library && request.impl == "cublas" && request.schedule.cluster ? ", pinned" : "";
}

}  // namespace

std::vector<FitRow> draw_rows(std::vector<Sample> samples, const Hardware& hardware, const FittedConstants& constants,
                              std::size_t most) {
  std::vector<FitRow> all(samples.size());
  for_each_index(samples.size(), usable_cores(), [&](std::size_t index) {
    const Case& request = samples[index].request;
    if (is_collective(request.problem.kernel)) return;
    const Lowered lowered = lower_without_advice(request, hardware, constants);
    const auto* plan = std::get_if<PricedPlan>(&lowered);
    if (plan == nullptr) return;
    const std::string family(plan->family);
    std::string group = family.empty() ? implementation_label(request, hardware) : family;
    group += method_of(samples[index], !family.empty());
    all[index] = {std::move(samples[index]), family, group};
  });
  std::map<std::tuple<std::string, std::string, bool>, std::vector<FitRow*>> groups;
  for (FitRow& row : all) {
    if (!row.group.empty())
      groups[{row.group, row.sample.held_out ? "" : row.sample.table, row.sample.held_out}].push_back(&row);
  }
  std::vector<FitRow> rows;
  for (const auto& [name, own] : groups) {
    std::vector<FitRow*> drawn;
    std::ranges::sample(own, std::back_inserter(drawn), static_cast<std::ptrdiff_t>(most), std::mt19937(own.size()));
    for (FitRow* row : drawn) {
      row->weight = std::min<double>(std::sqrt(even_group * own.size()), own.size()) / drawn.size() *
                    (row->family.empty() ? own_weight : 1) * table_weight(row->sample.table);
      row->picked = row->sample.request;
      rows.push_back(std::move(*row));
    }
  }
  return rows;
}

}  // namespace tilecast
