
#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "ops/attention/lowering.hpp"
#include "ops/attention/operator.hpp"
#include "ops/attention/ragged.hpp"
#include "ops/words.hpp"

namespace tilecast {
namespace {

std::optional<Prediction> predicted_as(const char* impl, const Inquiry& subject) try {
  const Case& request = subject.request;
  Outcome outcome = subject.predict({request.problem, impl, {}, request.conditions, request.engine});
  if (auto* prediction = std::get_if<Prediction>(&outcome)) return std::move(*prediction);
  return std::nullopt;
} catch (const InputError&) {
  return std::nullopt;  // the scores may pass the limit on counts
}

Bytes dram_bytes(const Prediction& prediction) { return prediction.traffic.dram_read + prediction.traffic.dram_write; }

/// As in `takes 900 µs, with 3 GB more DRAM traffic and 2 GB more peak memory`.
std::string against_own(const Prediction& other, const Prediction& own) {
  const auto change = [](Bytes more) { return prefixed(std::abs(more), "B") + (more < 0 ? " less" : " more"); };
  return fmt::format("takes {}, with {} DRAM traffic and {} peak memory", microseconds(other.time_us),
                     change(dram_bytes(other) - dram_bytes(own)),
                     change(other.peak_memory_bytes - own.peak_memory_bytes));
}

Cause recomputation_cause(const Inquiry& subject) {
  const Prediction& own = subject.prediction;
  const double more = 1.0 * own.recomputed_flops / own.flops;
  double cost_us = 0;
  for (const auto& [name, time_us] : own.breakdown) cost_us += name == "matrix" ? time_us * more / (1 + more) : 0;
  std::string text = fmt::format("Making the scores again adds {} ({}), which is {} of matrix work.",
                                 prefixed(own.recomputed_flops, "FLOP"), percentage(more), microseconds(cost_us));
  if (const auto stored = predicted_as("unfused", subject))
    text += fmt::format(" Storing them instead (--impl unfused) {}.", against_own(*stored, own));
  return {"recompute", text, cost_us};
}

Cause storage_cause(const Inquiry& subject) {
  const Prediction& own = subject.prediction;
  const auto fused = predicted_as("mma", subject);
  if (!fused) return {};
  const std::string price =
      fused->recomputed_flops == 0 ? "" : fmt::format(", for {} more", prefixed(fused->recomputed_flops, "FLOP"));
  return {"scores",
          fmt::format("The scores pass through {} of GPU memory. Keeping them in registers (--impl mma) {}{}.",
                      prefixed(own.workspace_bytes, "B"), against_own(*fused, own), price),
          own.time_us - fused->time_us};
}

/// The same batch has the mean queries in each sequence, and as many keys as give it the same pairs.
Case evened_out(Case request) {
  auto& problem = request.problem.as<AttentionProblem>();
  const BatchTotals batch = batch_totals(problem);
  const Count queries = std::llround(batch.queries / problem.batch);
  const bool all_prefill = batch.queries == batch.keys;
  Count length = 1;
  for (Count step = std::bit_floor(static_cast<std::uint64_t>(problem.seq_kv)); step > 0; step /= 2) {
    const Count longer = length + step;
    const Mask mask = Mask::of(problem, all_prefill ? longer : queries, longer);
    if (longer <= problem.seq_kv && 1.0 * problem.batch * mask.pairs() <= batch.pairs) length = longer;
  }
  length = all_prefill ? length : std::max(length, queries);
  set_lengths(problem, {{problem.batch, all_prefill ? length : queries}}, {{problem.batch, length}});
  return request;
}

Cause imbalance_cause(const Inquiry& subject, const PricedPlan& plan) {
  const auto& problem = subject.request.problem.as<AttentionProblem>();
  const BatchTotals batch = batch_totals(problem);
  if (problem.q_lens.size() == 1 && problem.kv_lens.size() == 1) return {};
  const TilePattern tiles = classify(plan.main().grid);
  std::string text = fmt::format(
      "The batch is uneven: the largest of its {} has {} of the work, and the longest tile runs {} where the mean one "
      "runs {:.3g}.",
      number_of_things(problem.batch, "sequence"), percentage(batch.most_pairs / batch.pairs),
      number_of_things(std::llround(tiles.longest_steps), "step"), tiles.mean_steps);
  const std::string_view impl = subject.prediction.impl;
  if (const int rows = plan.schedule.tile_m.value_or(1); impl == "fa2" || impl == "cudnn" || impl == "efficient") {
    const double padded = 1.0 * problem.batch * problem.heads * ceil_div(problem.seq_q, rows);
    if (const double empty = 1 - attention_tiles(problem, rows, false) / padded; empty > 0)
      text += fmt::format(" Each sequence gets the tiles of the longest, so {} have no rows.", percentage(empty));
  }
  Case even = evened_out(subject.request);
  even.impl = subject.prediction.impl;
  // A mix of prompts and decoding steps has no even batch with both its arithmetic and its bytes.
  const double keys = batch_totals(even.problem.as<AttentionProblem>()).keys / batch.keys;
  const auto& parts = subject.prediction.breakdown;
  const double idle_us = std::ranges::find(parts, "idle_sms", &TimeShare::name)->time_us;
  Cause cause =
      keys > 0.5 && keys < 2
          ? compared("imbalance", text, "With the same work in equal sequences", even, subject)
          : Cause{"imbalance", fmt::format("{} The mean SM is idle for {}.", text, microseconds(idle_us)), idle_us};
  cause.always_shown = true;
  return cause;
}

Cause unpacked_cause(const Inquiry& subject) {
  Case cut = subject.request;
  auto& problem = cut.problem.as<AttentionProblem>();
  const std::string text = fmt::format(
      "With a window, fa2 gives each of the {} heads of a KV head a tile of its own, which has one real row.",
      problem.heads / problem.kv_heads);
  problem.seq_kv = std::min(problem.seq_kv, std::exchange(problem.window, 0));
  return compared("window", text, "On a cache that holds only the window's keys, and with no mask,", cut, subject);
}

}  // namespace

std::vector<Cause> attention_causes(const Inquiry& subject, const PricedPlan& plan) {
  const auto& problem = subject.request.problem.as<AttentionProblem>();
  if (plan.recomputed_flops > 0) return {recomputation_cause(subject)};
  if (subject.prediction.impl == "unfused") return {storage_cause(subject)};
  if (is_ragged(problem)) return {imbalance_cause(subject, plan)};
  if (subject.prediction.impl == "fa2" && problem.window > 0 && problem.seq_q == 1 && problem.heads > problem.kv_heads)
    return {unpacked_cause(subject)};
  return {};
}

std::vector<Suggestion> smaller_kv_cache(const Inquiry& subject) {
  if (subject.prediction.bound != "dram") return {};
  Case changed = subject.request;
  changed.problem.as<AttentionProblem>().kv_dtype = DType::fp8;
  return {{Fix::Kind::precision, "keep keys and values in fp8, if its precision will do", changed}};
}

}  // namespace tilecast
