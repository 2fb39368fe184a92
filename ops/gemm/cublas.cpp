#include "ops/gemm/cublas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "model/cost/costs.hpp"
#include "ops/shared/stream.hpp"

namespace tilecast {
namespace {

constexpr std::size_t short_list_length = 8;
constexpr int most_splits = 64;
constexpr int most_split_waves = 3;
constexpr int fewest_steps_of_a_split = 4;

// The short list's picture of a kernel. It only has to keep the winner among the first few.
constexpr Cycles rough_tile_cycles = 1000;       // hand-set
constexpr Cycles rough_step_cycles = 120;        // hand-set
constexpr Cycles rough_reduction_cycles = 3500;  // hand-set
constexpr double rough_store_cost = 4;           // hand-set: of a result, relative to loading an element

/// cuBLAS has fp8 kernels only for aligned operands that both run along k. Others have to be copied first.
bool needs_repacking(const GemmProblem& problem) {
  return problem.dtype == DType::fp8 && (problem.layout != Layout::nt || problem.k % widest_access_bytes != 0);
}

/// cuBLAS has kernels for only a few pairs of an input and an output type.
std::optional<Refusal> require_output_type(const GemmProblem& problem) {
  const auto among = [&](std::initializer_list<DType> outputs) -> std::optional<Refusal> {
    if (std::ranges::find(outputs, output_type(problem)) != outputs.end()) return std::nullopt;
    std::string types;
    for (const DType type : outputs) types += fmt::format("{}{}", types.empty() ? "" : ", ", name(type));
    return unsupported(fmt::format("cublas cannot write {} GEMMs as {}; its choices for --out-dtype are {}",
                                   name(problem.dtype), name(output_type(problem)), types));
  };
  using enum DType;
  if (problem.dtype == fp16 || problem.dtype == bf16) return among({problem.dtype, fp32});
  if (facts(problem.dtype).product == bf16) return among({bf16, fp16, fp32, problem.dtype});
  if (problem.dtype == int8) return among({int32, fp32, int8});
  if (problem.dtype == tf32) return among({fp32, tf32});
  return among({problem.dtype});
}

Lowered lower_repacked(const Request<GemmProblem>& request) {
  GemmProblem packed = request.problem;
  packed.layout = Layout::nt;
  packed.k = round_up(packed.k, widest_access_bytes);
  Lowered lowered = lower_cublas_gemm({packed, request.pinned, request.hardware, request.fitted});
  PricedPlan* plan = std::get_if<PricedPlan>(&lowered);
  if (plan == nullptr) return lowered;
  const GemmProblem& problem = request.problem;
  const bool ragged = packed.k != problem.k;
  Plan facts = *plan->facts;
  const auto copy = [&](const char* operand, Count rows) {
    add_stream_launch(copy_stream(problem.dtype, problem.batch * rows * problem.k, {}, operand), request, facts);
    run_last_launch_first(facts);
    ++plan->main_launch;
    plan->workspace_bytes += 1.0 * problem.batch * rows * packed.k;
  };
  if (ragged || !b_runs_along_k(problem.layout)) copy("b", problem.n);
  if (ragged || !a_runs_along_k(problem.layout)) copy("a", problem.m);
  facts.flops = plan->flops = plan->flops / packed.k * problem.k;
  plan->compulsory_read_bytes *= 1.0 * problem.k / packed.k;
  plan->warnings.emplace_back(
      "cuBLAS takes fp8 only in layout nt with k a multiple of 16; the time includes a copy into that form");
  return repriced(std::move(*plan), std::move(facts), request.hardware);
}

}  // namespace

ShortList::ShortList(const Request<GemmProblem>& request, MatrixPath path, const Tuning& tuning)
    : request_(request),
      split_handicap_(1 + tuning.split_gain_needed),
      cycles_per_product_(2 / matrix_flops_per_clock(request.problem.dtype, path, request.hardware)),
      cycles_per_element_(element_bytes(request.problem.dtype) / request.hardware.l2.sm_read_bytes_per_clock),
      b_share_(b_element_bytes(request.problem) / element_bytes(request.problem.dtype)) {
  choices_.reserve(short_list_length + 1);
}

void ShortList::consider(int tile_m, int tile_n, int tile_k, int entry) {
  const GemmProblem& problem = request_.problem;
  const double sms = request_.hardware.sm.count;
  const double tiles = 1.0 * ceil_div(problem.m, tile_m) * ceil_div(problem.n, tile_n) * problem.batch;
  const auto steps = static_cast<double>(ceil_div(problem.k, tile_k));
  const double rows = std::min<double>(tile_m, problem.m);
  const double columns = std::min<double>(tile_n, problem.n);
  const Cycles loading = cycles_per_element_ * (rows + b_share_ * columns) * tile_k;
  const Cycles step =
      std::max({cycles_per_product_ * tile_m * tile_n * tile_k, loading, rough_step_cycles}) + loading / 8;
  // However the steps are split, they take at least this long.
  if (choices_.size() == short_list_length && tiles * steps * step >= sms * choices_.back().rough_cycles) return;
  const Cycles ends = rough_tile_cycles + rough_store_cost * cycles_per_element_ * rows * columns;
  const auto with_splits = [&](int splits) {
    const Cycles cycles = std::ceil(tiles * splits / sms) * (std::ceil(steps / splits) * step + ends);
    add({tile_m, tile_n, splits, splits > 1 ? (cycles + rough_reduction_cycles) * split_handicap_ : cycles, entry});
  };
  with_splits(request_.pinned.splits.value_or(1));
  if (request_.pinned.splits || 2 * tiles > most_split_waves * sms) return;
  int tried = 1;
  for (int waves = 1; waves <= most_split_waves; ++waves) {
    const int splits =
        static_cast<int>(std::min({waves * sms / tiles, steps / fewest_steps_of_a_split, 1.0 * most_splits}));
    if (splits > tried) with_splits(tried = splits);
  }
}

void ShortList::add(const TileChoice& choice) {
  if (choices_.size() == short_list_length && choice.rough_cycles >= choices_.back().rough_cycles) return;
  choices_.insert(std::ranges::upper_bound(choices_, choice.rough_cycles, {}, &TileChoice::rough_cycles), choice);
  if (choices_.size() > short_list_length) choices_.pop_back();
}

Lowered fastest_of(const std::vector<GemmKernel>& kernels, const Request<GemmProblem>& request,
                   const GemmPricing& pricing) {
  Fastest fastest(request.hardware);
  for (const GemmKernel& kernel : kernels)
    fastest.offer(pricing(kernel, request), kernel.splits > 1 ? request.fitted[kernel.family].split_gain_needed : 0);
  return fastest.take();
}

Lowered lower_cublas_gemm(const Request<GemmProblem>& request) {
  const GemmProblem& problem = request.problem;
  const auto path = fastest_path(problem.dtype, request.hardware);
  if (const auto* refusal = std::get_if<Refusal>(&path)) return *refusal;
  using enum DType;
  if (auto refusal = require_dtype("cublas", problem.dtype, {fp64, fp32, tf32, fp16, bf16, fp8, int8, mxfp8, nvfp4})) {
    refusal->reason += "; cutlass has one";
    return *refusal;
  }
  if (auto refusal = require_output_type(problem)) return *refusal;
  if (needs_repacking(problem)) return lower_repacked(request);
  return lower_from_candidates("cuBLAS", std::get<MatrixPath>(path), request);
}

Lowered lower_from_candidates(std::string_view library, MatrixPath path, const Request<GemmProblem>& request,
                              const GemmPricing& pricing) {
  const GemmProblem& problem = request.problem;
  const GemmPitches pitch = pitches(problem);
  const int aligned_to = alignment(pitch.a | pitch.b | pitch.c, widest_access_bytes);
  const bool specialised =
      path == MatrixPath::async_mma && request.hardware.shared.bulk_copy && problem.dtype != DType::int8 &&
      (aligned_to == widest_access_bytes || problem.dtype == DType::fp8) && request.pinned.specialize.value_or(true);
  std::vector<GemmKernel> kernels;
  if (specialised) kernels = specialised_cublas_kernels(request);
  // In tf32 the older kernels stay among the candidates, and win small cases.
  if (!specialised || (problem.dtype == DType::tf32 && request.pinned.specialize != true &&
                       request.pinned.cluster.value_or(Cluster{}) == Cluster{}))
    std::ranges::move(multistage_cublas_kernels(request, std::min(path, MatrixPath::mma), aligned_to),
                      std::back_inserter(kernels));
  Lowered lowered = fastest_of(kernels, request, pricing);
  if (PricedPlan* plan = std::get_if<PricedPlan>(&lowered);
      plan && path != MatrixPath::fma && aligned_to < widest_access_bytes) {
    plan->warnings.push_back(fmt::format(
        "rows are aligned to {} bytes, not 16, so {} uses a slow kernel; pad them to a multiple of {} elements",
        aligned_to, library, line_bytes / element_bytes(problem.dtype)));
  }
  return lowered;
}

ScheduleSpace cublas_gemm_space(const Request<GemmProblem>& request) {
  return space_around(lower_cublas_gemm(request), request);
}

}  // namespace tilecast
