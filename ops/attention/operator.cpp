#include "ops/attention/operator.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/errors.hpp"
#include "ops/attention/kv_cache.hpp"
#include "ops/attention/lowering.hpp"
#include "ops/drawer.hpp"
#include "ops/options/access.hpp"

namespace tilecast {
namespace {

constexpr std::array<std::string_view, 4> paging_implementations{"fa2", "fa3", "cudnn", "triton"};

std::vector<ProblemOption> attention_options() {
  using P = AttentionProblem;
  const auto seq = problem_access<P>(OptionType::count, [](P& p, std::string_view text) {
    p.seq_q = p.seq_kv = count_within(text, 1, max_dimension);
  });
  const auto latent = problem_access<P>(
      OptionType::flag, [](P& p, std::string_view text) { p.latent = parse_switch(text); },
      [](const P& p) { return p.latent || p.value_dim ? Value(Count{is_latent(p) ? 1 : 0}) : Value(); });
  const auto causal = problem_access<P>(
      OptionType::flag, [](P& p, std::string_view text) { p.causal = parse_switch(text); },
      [](const P& p) { return Value(Count{p.causal ? 1 : 0}); });
  return {
      {"batch", "4", size_access(&P::batch)},
      {"heads", "32", size_access(&P::heads), "query heads"},
      {"kv_heads", "", size_access(&P::kv_heads), "key and value heads; by default --heads", "N", "heads"},
      {"seq", "", seq, "sets both --seq-q and --seq-kv"},
      {"seq_q", "4096", size_access(&P::seq_q), "queries in a sequence"},
      {"seq_kv", "4096", size_access(&P::seq_kv), "keys in a sequence"},
      {"head_dim", "128", size_access(&P::head_dim), "size of a head"},
      {"value_dim", "", size_access(&P::value_dim), "size of a value; by default --head-dim"},
      {"latent", "", latent,
       "a value is the first part of its key; by default on for one shared KV head with narrower values", "on|off"},
      {"causal", "off", causal, "mask later keys, aligned to the last key", "on|off"},
      {"window", "0", size_access(&P::window, 0), "a query sees its N latest keys; 0 for all"},
  };
}

void check_attention(const AttentionProblem& problem) {
  if (problem.heads % problem.kv_heads != 0) {
    throw InputError(fmt::format("heads ({}) must be a multiple of kv-heads ({})", problem.heads, problem.kv_heads));
  }
  if (problem.append_kv == true && problem.seq_q > problem.seq_kv) {
    throw InputError(fmt::format(
        "append-kv adds a key for each query, and seq-kv counts those; so seq-kv ({}) must be at least seq-q ({})",
        problem.seq_kv, problem.seq_q));
  }
  if (is_latent(problem) && value_width(problem) > problem.head_dim) {
    throw InputError(fmt::format("a latent value is part of its key, so value-dim ({}) must be at most head-dim ({})",
                                 value_width(problem), problem.head_dim));
  }
}

/// The implementation that a GPU has for values that are latent, or not as wide as the keys.
std::string_view default_for_other_values(const AttentionProblem& problem, const Hardware& hardware) {
  constexpr Count widest_for_libraries = 256;
  if (!hardware.shared.bulk_copy) return "triton";
  if (is_latent(problem))
    return std::ranges::count(hardware.tensor.instructions, TensorInstruction::wgmma) > 0 ? "fa3" : "triton";
  return std::max(problem.head_dim, value_width(problem)) <= widest_for_libraries ? "cudnn" : "triton";
}

std::string_view usual_attention(const AttentionProblem& problem, const Hardware& hardware) {
  if (is_before_ampere(hardware)) return problem.page_size ? "triton" : "efficient";
  if (problem.kernel == ops::flash_attn && !has_plain_values(problem))
    return default_for_other_values(problem, hardware);
  if (problem.page_size && std::ranges::count(hardware.tensor.instructions, TensorInstruction::wgmma) > 0) return "fa3";
  return hardware.shared.bulk_copy ? "cudnn" : "fa2";
}

/// Libraries have kernels of their own for a lone query.
std::string_view mask_of_kind(const AttentionProblem& problem) {
  const Mask mask = Mask::of(problem);
  if (mask.window > 0) return "window";
  if (mask.seq_q == 1) return "decode";
  return mask.causal ? "causal" : "unmasked";
}

void classify_attention(const AttentionProblem& problem, CaseKind& kind) {
  add_stored_type(problem.kv_dtype, kind);
  kind.mask = mask_of_kind(problem);
  kind.form = is_latent(problem) ? "latent" : has_plain_values(problem) ? "" : "value_dim";
  if (problem.page_size && kind.form.empty()) kind.form = "paged";
}

std::string attention_sizes_text(const AttentionProblem& p) {
  return fmt::format("{}x{}/{} heads of {}, {}x{}", p.batch, p.heads, p.kv_heads, p.head_dim, p.seq_q, p.seq_kv);
}

void attention_form(Drawer& d) {
  if (d.has("kv_dtype")) d.set_sometimes(10, "kv_dtype", "fp8");
  d.set_sometimes(55, "causal", "on");
  if (d.has("append_kv")) d.set_sometimes(10, "append_kv", "on");
  if (d.has("page_size")) d.set_sometimes(8, "page_size", d.pick({16, 64, 256}));
}

void attention_sizes(Drawer& d, Count longest) {
  const Count kv_heads = d.size(16);
  const Count keys = d.length(longest);
  d.set("batch", d.size(8));
  d.set("kv_heads", kv_heads);
  d.set("heads", kv_heads * d.pick({1, 1, 4, 7}));
  d.set("seq_kv", keys);
  const Count queries = d.pick({keys, keys, keys, Count{1}, d.length(longest)});
  const bool appends = std::ranges::count(d.cells(), "append_kv", &Cell::name) > 0;
  d.set("seq_q", appends ? std::min(queries, keys) : queries);
  d.set("head_dim", d.pick({128, 128, 64, 64, 32, 80, 96, 192, 256}));
  d.set_sometimes(15, "window", d.size(longest));
  if (d.chance(15)) d.set("value_dim", d.pick({64, 32, 128}));
}

}  // namespace

Implementation attention_implementation(std::string_view impl, Lowered (*lower)(const Request<AttentionProblem>&),
                                        ScheduleSpace (*space)(const Request<AttentionProblem>&), Values values) {
  const auto checked = [=](const Request<AttentionProblem>& request) -> Lowered {
    const AttentionProblem& problem = request.problem;
    if (values != Values::any && !has_plain_values(problem)) {
      return unsupported(
          fmt::format("{} needs values of their own that are as wide as the keys; leave out --value-dim and --latent{}",
                      impl, problem.kernel == ops::flash_attn ? ", or --impl" : ""));
    }
    if (problem.page_size && std::ranges::count(paging_implementations, impl) == 0)
      return unsupported(fmt::format("{} reads no pages; leave out --page-size, or use {}", impl,
                                     fmt::join(paging_implementations, ", ")));
    Lowered lowered = lower(request);
    auto* plan = std::get_if<PricedPlan>(&lowered);
    if (plan == nullptr || problem.append_kv != true) return lowered;
    return with_cache_write(std::move(*plan), request);
  };
  return implementation(impl, checked, space);
}

Operator attention_operator(Kernel kernel) {
  return {.blank = AttentionProblem{.kernel = kernel},
          .options = attention_options(),
          .usual_implementation = usual_attention,
          .check = check_attention,
          .classify = classify_attention,
          .sizes_text = attention_sizes_text,
          .notes = {.beside_matrix = "the softmax, copies, shared memory, epilogues and barriers",
                    .free_sizes = {{"batch", size_in<AttentionProblem, &AttentionProblem::batch>}},
                    .causes = score_causes},
          .draw_form = attention_form,
          .draw_sizes = attention_sizes};
}

std::vector<Operator> attention_operators() {
  Operator forward = attention_operator(ops::flash_attn);
  forward.options.push_back(
      {"kv_dtype", "", type_access(&AttentionProblem::kv_dtype), "of keys and values; by default --dtype", "TYPE"});
  const auto append_kv = problem_access<AttentionProblem>(
      OptionType::flag, [](AttentionProblem& p, std::string_view text) { p.append_kv = parse_switch(text); },
      [](const AttentionProblem& p) { return p.append_kv == true ? Value(Count{1}) : Value(); });
  forward.options.push_back({"page_size", "", size_access(&AttentionProblem::page_size),
                             "keys in a page of the KV cache; by default it has none"});
  forward.options.push_back(
      {"append_kv", "", append_kv, "the call first writes the new keys and values to the cache", "on|off"});
  forward.implementations = {
      attention_implementation("fa2", lower_fa2_attention, fa2_attention_space),
      attention_implementation("fa3", lower_fa3_attention, fa3_attention_space, Values::any),
      attention_implementation("cudnn", lower_cudnn_attention, cudnn_attention_space, Values::any),
      attention_implementation("efficient", lower_efficient_attention, efficient_attention_space, Values::any),
      attention_implementation("triton", lower_triton_attention, triton_attention_space, Values::any),
      attention_implementation("unfused", lower_unfused_attention, unfused_attention_space),
      attention_implementation("mma", lower_mma_attention, mma_attention_space),
      attention_implementation("wgmma", lower_wgmma_attention, wgmma_attention_space),
  };
  forward.spellings = "attention attn flashattention flashattnfwd sdpa";
  forward.notes.loop = "the keys";
  forward.notes.splits =
      +[](const AttentionProblem& problem, const Hardware& gpu) { return loop_splits(loop_of(problem), gpu); };
  forward.notes.suggestions = smaller_kv_cache;
  forward.families = attention_families;
  forward.races = attention_races;
  return {forward};
}

}  // namespace tilecast
