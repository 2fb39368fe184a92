#include "ops/attention/ragged.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "ops/options/access.hpp"

namespace tilecast {
namespace {

Count sequences_in(const Lengths& lengths) {
  Count sequences = 0;
  for (const LengthRun& run : lengths) sequences += run.sequences;
  return sequences;
}

Count longest_of(const Lengths& lengths) { return std::ranges::max(lengths, {}, &LengthRun::length).length; }

/// The lengths of one side, unless its even length outranks them.
Lengths standing(Lengths lengths, std::string_view listed, std::string_view even, const Given& given) {
  const Source of_even = std::max(given(even), given("seq"));
  if (given(listed) == Source::none || of_even > given(listed)) return {};
  if (of_even == given(listed)) {
    throw InputError(
        fmt::format("{} takes the place of {}; give only one of them", listed, given(even) == of_even ? even : "seq"));
  }
  return lengths;
}

}  // namespace

Lengths parse_lengths(std::string_view text) {
  std::string typed = lower_case(text);
  for (std::size_t at = 0; (at = typed.find("×", at)) != std::string::npos;) typed.replace(at, sizeof("×") - 1, 1, 'x');
  if (typed.starts_with('[') && typed.ends_with(']')) {  // as Python writes a list into a table's cell
    typed = typed.substr(1, typed.size() - 2);
    std::ranges::replace(typed, ',', '+');
  }
  Lengths lengths;
  Count sequences = 0;
  for (const std::string_view piece : split(typed, '+')) {
    const auto parts = split(piece, 'x');
    if (parts.size() > 2 || std::ranges::any_of(parts, [](std::string_view part) { return part.empty(); }) ||
        parts.front().find_first_of(",; ") != std::string_view::npos)
      throw InputError(
          fmt::format("{} is not a list of lengths; write one as in 447+1+3983 or 31x512+32k", quote(text)));
    const LengthRun run{parts.size() == 2 ? count_within(parts.front(), 1, most_sequences) : 1,
                        count_within(parts.back(), 1, max_dimension)};
    sequences += run.sequences;
    if (sequences > most_sequences)
      throw InputError(fmt::format("the batch passes the limit of {} sequences", most_sequences));
    if (lengths.empty() || lengths.back().length != run.length) {
      lengths.push_back(run);
    } else {
      lengths.back().sequences += run.sequences;
    }
  }
  return lengths;
}

std::string lengths_text(const Lengths& lengths) {
  std::string text;
  for (const auto& [sequences, length] : lengths) {
    if (!text.empty()) text += '+';
    if (sequences > 1) fmt::format_to(std::back_inserter(text), "{}x", sequences);
    fmt::format_to(std::back_inserter(text), "{}", length);
  }
  return text;
}

void set_lengths(AttentionProblem& problem, Lengths queries, Lengths keys) {
  problem.batch = sequences_in(queries);
  if (const Count others = sequences_in(keys); others != problem.batch) {
    throw InputError(fmt::format("q_lens has {} sequences and kv_lens has {}; give a length for each sequence in both",
                                 problem.batch, others));
  }
  problem.seq_q = longest_of(queries);
  problem.seq_kv = longest_of(keys);
  problem.q_lens = std::move(queries);
  problem.kv_lens = std::move(keys);
}

void complete_lengths(Problem& problem, const Given& given) {
  auto& attention = problem.as<AttentionProblem>();
  if (attention.q_lens.empty() && attention.kv_lens.empty()) return;
  Lengths queries = standing(std::exchange(attention.q_lens, {}), "q_lens", "seq_q", given);
  Lengths keys = standing(std::exchange(attention.kv_lens, {}), "kv_lens", "seq_kv", given);
  if (queries.empty() && keys.empty()) return;
  const Lengths& listed = queries.empty() ? keys : queries;
  const Count sequences = sequences_in(listed);
  if (given("batch") >= std::max(given("q_lens"), given("kv_lens")) && attention.batch != sequences)
    throw InputError(
        fmt::format("batch is {}, but the lengths are of {} sequences; leave batch out", attention.batch, sequences));
  const auto other_side = [&](std::string_view even, Count length) {
    return std::max(given(even), given("seq")) == Source::none ? listed : Lengths{{sequences, length}};
  };
  if (queries.empty()) queries = other_side("seq_q", attention.seq_q);
  if (keys.empty()) keys = other_side("seq_kv", attention.seq_kv);
  set_lengths(attention, std::move(queries), std::move(keys));
}

void for_each_run(const AttentionProblem& problem, const std::function<void(Count, const Mask&)>& visit) {
  if (!is_ragged(problem)) return visit(problem.batch, Mask::of(problem));
  auto keys = problem.kv_lens.begin();
  Count keys_left = keys->sequences;
  for (const LengthRun& queries : problem.q_lens) {
    for (Count left = queries.sequences; left > 0;) {
      if (keys_left == 0) keys_left = (++keys)->sequences;
      const Count both = std::min(left, keys_left);
      visit(both, Mask::of(problem, queries.length, keys->length));
      left -= both;
      keys_left -= both;
    }
  }
}

BatchTotals batch_totals(const AttentionProblem& problem) {
  BatchTotals sum;
  for_each_run(problem, [&sum](Count sequences, const Mask& mask) {
    const auto times = static_cast<double>(sequences);
    sum.queries += times * mask.seq_q;
    sum.keys += times * mask.seq_kv;
    sum.seen_keys += times * (mask.seq_kv - mask.keys(0, 1).begin);
    sum.pairs += times * mask.pairs();
    sum.most_pairs = std::max<double>(sum.most_pairs, mask.pairs());
  });
  return sum;
}

}  // namespace tilecast
