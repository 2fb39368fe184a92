#include "ops/gemm/cublas_heuristic.hpp"

#include <algorithm>

#include "model/cost/costs.hpp"

namespace tilecast {
namespace {

constexpr int most_splits_of_many_waves = 8;

/// Dividing doubles takes a fraction of the time of dividing integers.
double parts_of(double whole, double part) {
  const double exact = whole / part;
  if (exact >= 0x1p53) return exact;
  const auto below = static_cast<double>(static_cast<Count>(exact));
  return below < exact ? below + 1 : below;
}

}  // namespace

double crowded_blocks(Count along_n, double others, int blocks_per_sm, int sms) {
  const Count group = along_n >= 6 ? 8 : along_n >= 3 ? 4 : 1;
  const double even = parts_of(others * along_n, sms);
  return even < blocks_per_sm && parts_of(others * round_up(along_n, group), sms) > even ? even + 1 : even;
}

ShortList::ShortList(const Request<GemmProblem>& request, MatrixPath path, std::string_view rule, GridRules grid,
                     std::size_t length)
    : request_(request),
      rule_(request.fitted[rule]),
      grid_(grid),
      length_(length),
      cycles_per_product_(2 / matrix_flops_per_clock(request.problem.dtype, path, request.hardware)),
      a_bytes_(a_element_bytes(request.problem)),
      b_bytes_(b_element_bytes(request.problem)),
      byte_cycles_(1 / request.hardware.l2.sm_read_bytes_per_clock) {
  choices_.reserve(length + 1);
}

/// By a bound that needs no division: the tiles cover at least the problem, or one tile, and share it out evenly.
bool ShortList::is_hopeless(const TileOption& option) const {
  const GemmProblem& problem = request_.problem;
  const double results = 1.0 * option.tile_m * option.tile_n;
  const double covered = std::max<double>(problem.m, option.tile_m) * std::max<double>(problem.n, option.tile_n);
  const Cycles for_each_k = cycles_per_product_ * results + (rule_.pick_load + rule_.pick_traffic) * byte_cycles_ *
                                                                (a_bytes_ * option.tile_m + b_bytes_ * option.tile_n);
  const Cycles of_a_tile = for_each_k * problem.k + (rule_.pick_result + rule_.pick_store) * results;
  return (option.favoured ? 1 : 1 + rule_.pick_handicap) * covered * problem.batch * of_a_tile >
         to_beat_ * results * request_.hardware.sm.count;
}

void ShortList::consider(const TileOption& option) {
  if (is_hopeless(option)) return;
  const GemmProblem& problem = request_.problem;
  const double sms = request_.hardware.sm.count;
  const double along_n = parts_of(problem.n, option.tile_n);
  const double others = parts_of(problem.m, option.tile_m) * problem.batch;
  const double tiles = along_n * others;
  const double steps = parts_of(problem.k, option.tile_k);
  const double results = 1.0 * option.tile_m * option.tile_n;
  const Bytes loaded = (a_bytes_ * option.tile_m + b_bytes_ * option.tile_n) * option.tile_k;
  const Cycles step = cycles_per_product_ * results * option.tile_k + rule_.pick_load * byte_cycles_ * loaded;
  const double handicap = option.favoured ? 1 : 1 + rule_.pick_handicap;

  // The most loaded SM works through its blocks. The traffic of all blocks comes on top, and is shared out evenly.
  const auto estimate = [&](double blocks, double on_an_sm, double own_steps) {
    return handicap *
           (on_an_sm * (own_steps * step + rule_.pick_result * results) +
            blocks / sms * (rule_.pick_traffic * byte_cycles_ * own_steps * loaded + rule_.pick_store * results));
  };
  // However the steps are split, they take at least this long.
  const Cycles least = estimate(tiles, tiles / sms, steps);
  if (least >= to_beat_) return;

  const auto with_splits = [&](double splits) {
    const Cycles summing =
        splits > 1 ? rule_.pick_split + rule_.pick_partial * splits * problem.batch * problem.m * problem.n / sms : 0;
    if (least + summing >= to_beat_) return;
    const double own_steps = parts_of(steps, splits);
    const double on_an_sm = grid_.padded ? crowded_blocks(static_cast<Count>(along_n), others * splits,
                                                          option.blocks_per_sm, request_.hardware.sm.count)
                                         : parts_of(tiles * splits, sms);
    const Cycles waits = rule_.pick_latency * own_steps * parts_of(on_an_sm, option.blocks_per_sm);
    add({option, static_cast<int>(splits), estimate(tiles * splits, on_an_sm, own_steps) + waits + summing});
  };
  with_splits(request_.pinned.splits.value_or(1));
  if (request_.pinned.splits || grid_.most_splits < 2) return;
  double tried = 1;
  if (!grid_.splits_within_a_wave) {
    while (tried < std::min<Count>(grid_.most_splits, most_splits_of_many_waves)) with_splits(++tried);
  }
  for (int blocks = 1; blocks <= option.blocks_per_sm; ++blocks) {
    const double splits = std::min<Count>(blocks * sms / tiles, grid_.most_splits);
    if (splits > tried) with_splits(tried = splits);
  }
}

void ShortList::add(const TileChoice& choice) {
  if (choice.rough_cycles >= to_beat_) return;
  choices_.insert(std::ranges::upper_bound(choices_, choice.rough_cycles, {}, &TileChoice::rough_cycles), choice);
  if (choices_.size() > length_) choices_.pop_back();
  if (choices_.size() == length_) to_beat_ = choices_.back().rough_cycles;
}

}  // namespace tilecast
