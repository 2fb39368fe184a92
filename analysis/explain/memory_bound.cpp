#include "analysis/explain/memory_bound.hpp"

#include <algorithm>

#include "analysis/explain/words.hpp"
#include "analysis/predict.hpp"
#include "model/memory/geometry.hpp"

namespace tilecast {
namespace {

Case with(Case request, Count Problem::* size, Count value) {
  request.problem.*size = value;
  return request;
}

/// Ends a sentence with the time of the case that is free of the cause.
Cause compared(std::string name, const std::string& sentence, std::string_view without, const Case& changed,
               const Predicted& subject, const Hardware& hardware) {
  const Outcome outcome = predict(changed, hardware);
  const auto* free = std::get_if<Prediction>(&outcome);
  if (free == nullptr) return {};
  return {std::move(name), fmt::format("{} {} it takes {}.", sentence, without, microseconds(free->time_us)),
          subject.prediction.time_us - free->time_us};
}

Cause stride_cause(const Predicted& subject, const Hardware& hardware) {
  const Problem& problem = subject.request.problem;
  const Bytes element = element_bytes(problem.dtype);
  const StridedRead read = strided_read(element, problem.stride, hardware.dram.burst_bytes);
  const std::string sentence = fmt::format(
      "The reads are not coalesced: with a stride of {}, a warp's {} useful bytes lie in {} sectors of {} bytes "
      "instead of {}, and in {} DRAM bursts of {} bytes. Only {:.3g}% of what DRAM delivers is used.",
      problem.stride, warp_threads * element, figure(warp_threads * read.sector_bytes / sector_bytes), sector_bytes,
      figure(warp_threads * element / sector_bytes),
      figure(warp_threads * read.burst_bytes / hardware.dram.burst_bytes), hardware.dram.burst_bytes,
      100 * element / read.burst_bytes);
  return compared("coalescing", sentence, "With contiguous inputs", with(subject.request, &Problem::stride, 1), subject,
                  hardware);
}

Cause divergence_cause(const Predicted& subject, const Hardware& hardware) {
  const Count paths = subject.request.problem.divergence;
  const std::string sentence = fmt::format(
      "Branch divergence: a warp runs its {} paths one after another, each with {:.3g} of its {} lanes at work.", paths,
      1.0 * warp_threads / paths, warp_threads);
  return compared("divergence", sentence, "On one path", with(subject.request, &Problem::divergence, 1), subject,
                  hardware);
}

Case fused(Case request) {
  request.conditions.fuse = true;
  return request;
}

Cause unfused_cause(const Predicted& subject, const Hardware& hardware) {
  const Problem& problem = subject.request.problem;
  const std::string sentence =
      fmt::format("The chain is not fused: it takes {} launches, and each hands {} to the next through memory.",
                  subject.prediction.launches, prefixed(element_bytes(problem.dtype) * problem.elements, "B"));
  return compared("unfused", sentence, "In one launch", fused(subject.request), subject, hardware);
}

}  // namespace

std::vector<Cause> elementwise_causes(const Predicted& subject, const Plan& /*plan*/, const Hardware& hardware) {
  std::vector<Cause> causes;
  if (subject.request.problem.stride > 1) causes.push_back(stride_cause(subject, hardware));
  if (subject.request.problem.divergence > 1) causes.push_back(divergence_cause(subject, hardware));
  if (subject.prediction.launches > 1) causes.push_back(unfused_cause(subject, hardware));
  return causes;
}

std::vector<Suggestion> elementwise_suggestions(const Predicted& subject, const Hardware& /*hardware*/) {
  const Case& request = subject.request;
  std::vector<Suggestion> suggestions;
  if (request.problem.stride > 1)
    suggestions.push_back({Fix::Kind::size, "store the inputs contiguously", with(request, &Problem::stride, 1)});
  if (request.problem.divergence > 1) {
    suggestions.push_back(
        {Fix::Kind::size, "sort the work so that each warp takes one path", with(request, &Problem::divergence, 1)});
  }
  if (subject.prediction.launches > 1) suggestions.push_back({Fix::Kind::schedule, "fuse the chain", fused(request)});
  return suggestions;
}

std::vector<Cause> transpose_causes(const Predicted& subject, const Plan& plan, const Hardware& hardware) {
  const DType type = subject.request.problem.dtype;
  Case changed = subject.request;
  if (!plan.schedule.swizzle) {
    changed.impl = "simt";
    changed.schedule = {};
    const std::string sentence = fmt::format(
        "The stores are not coalesced: each lane of a warp writes to another row, so every {} bytes travel to L2 in a "
        "sector of {} bytes.",
        element_bytes(type), sector_bytes);
    return {compared("coalescing", sentence, "Through a tile in shared memory", changed, subject, hardware)};
  }
  if (*plan.schedule.swizzle) return {};
  const int passes = column_passes(type, transpose_tiling(true, plan.schedule));
  changed.schedule.swizzle = true;
  const std::string sentence = fmt::format(
      "Bank conflicts: the {} elements that a warp reads from a column of the tile lie in the same few banks of shared "
      "memory, so the read takes {} passes.",
      warp_threads, passes);
  return {compared("banks", sentence, "Swizzled", changed, subject, hardware)};
}

}  // namespace tilecast
