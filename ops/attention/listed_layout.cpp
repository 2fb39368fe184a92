#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/attention/layout.hpp"
#include "ops/attention/ragged.hpp"

// x runs over the tiles of all sequences, whose steps a table gives. Where the kernel takes head after head, z and w
// run over those. No sum of a tile's place gives its rows, so every tile has the mean number, and the tiles go through
// the keys at an even pace, with the mean number in each step.
namespace tilecast {
namespace {

constexpr Count most_listed = 1 << 14;     // entries; beyond that, each stands for several tiles in a row
constexpr double split_slack = 1.1;        // by which FlashAttention-3 lets a part be longer than a block's even share
constexpr Count steps_for_a_sequence = 5;  // that FlashMLA's scheduler charges for starting on one

/// What the tiles of one slab add up to, over the whole batch.
struct Tally {
  double tiles = 0;  ///< with all their parts
  double steps = 0;
  double keys = 0;          ///< of those steps, without what lies past a sequence's end
  double whole_rows = 0;    ///< of the tiles that are not split
  double split_rows = 0;    ///< of the others
  double partial_rows = 0;  ///< the same, for each part
};

/// Lists the parts of the tiles of one slab of each sequence.
class TileLister {
 public:
  TileLister(const AttentionKernel& kernel, const AttentionProblem& problem) : kernel_(kernel), problem_(problem) {}

  /// In steps. A tile is not split if this is 0.
  void set_longest_part(Count steps) { longest_part_ = steps; }

  /// `visit` gets a number of parts and the steps of each, in the order of dispatch. Long runs of equal sequences,
  /// and the tiles of a long sequence, are taken `stride` at a time.
  template <typename Visit>
  Tally walk(Count stride, const Visit& visit) const {
    Tally tally;
    for_each_run(problem_, [&](Count sequences, const Mask& mask) {
      const Count rows = (kernel_.padding == Padding::run ? problem_.seq_q : mask.seq_q) * heads_;
      const Count tiles = ceil_div(rows, kernel_.tile_m);
      const Count together = tiles == 1 && longest_part_ == 0 ? sequences : std::max<Count>(stride / tiles, 1);
      for (Count first = 0; first < sequences; first += together) {
        for (Count tile = 0; tile < tiles; tile += stride) {
          const Count alike = std::min(stride, tiles - tile);
          const Count place = kernel_.longest_first ? tiles - 1 - tile - alike / 2 : tile + alike / 2;
          add_tile(mask, place, alike * std::min(together, sequences - first), tally, visit);
        }
      }
    });
    return tally;
  }

 private:
  template <typename Visit>
  void add_tile(const Mask& mask, Count place, Count copies, Tally& tally, const Visit& visit) const {
    const Count first_row = place * kernel_.tile_m;
    const Count rows = std::clamp<Count>(mask.seq_q * heads_ - first_row, 0, kernel_.tile_m);
    const KeyRange keys = rows > 0 ? mask.keys(first_row / heads_, ceil_div(first_row + rows, heads_))
                                   : mask.keys(mask.seq_q - 1, mask.seq_q);
    const Count begin = keys.begin / kernel_.tile_n;
    const Count end = std::max(ceil_div(keys.end, kernel_.tile_n), begin + 1);
    const bool fixed = kernel_.splitting == Splitting::by_longest;
    const Count length = longest_part_ == 0 ? end
                         : fixed            ? longest_part_
                                            : ceil_div(end - begin, ceil_div(end - begin, longest_part_));
    Count parts = 0;
    for (Count at = begin; at < end; ++parts) {
      const Count next = std::min(fixed ? (at / length + 1) * length : at + length, end);
      visit(copies, next - at);
      at = next;
    }
    tally.tiles += 1.0 * copies * parts;
    tally.steps += 1.0 * copies * (end - begin);
    tally.keys += 1.0 * copies * (std::min(end * kernel_.tile_n, mask.seq_kv) - begin * kernel_.tile_n);
    // An empty part of a fixed split still writes its zeros.
    const Count written = fixed ? kernel_.splits : parts;
    (written > 1 ? tally.split_rows : tally.whole_rows) += 1.0 * copies * rows;
    tally.partial_rows += written > 1 ? 1.0 * copies * rows * written : 0;
  }

  const AttentionKernel& kernel_;
  const AttentionProblem& problem_;
  Count heads_ = heads_in_a_slab(kernel_, problem_);
  Count longest_part_ = 0;
};

/// Gives each entry the mean steps of `span` tiles in a row, and carries the rounding on.
class TableWriter {
 public:
  TableWriter(Count span, std::vector<Count>& table) : span_(span), table_(table) {}

  void operator()(Count tiles, Count steps) const {
    while (tiles > 0) {
      const Count taken = std::min(tiles, span_ - filled_);
      tiles -= taken;
      sum_ += 1.0 * taken * steps;
      filled_ += taken;
      if (filled_ == span_) close();
    }
  }

  void close() const {
    if (filled_ == 0) return;
    table_.push_back(std::max<Count>(std::llround(sum_ / filled_), 1));
    sum_ -= 1.0 * table_.back() * filled_;
    filled_ = 0;
  }

 private:
  Count span_;
  std::vector<Count>& table_;
  mutable Count filled_ = 0;
  mutable double sum_ = 0;
};

/// FlashMLA deals the steps of all sequences out in a row, so that each of so many blocks gets the same number. The
/// result has as many tiles for each block, which share the busiest block's steps.
Tally deal_evenly(const TileLister& lister, const Tally& whole, Count stride, Count blocks, Count& steps_of_a_tile) {
  const double share = std::ceil((whole.steps + steps_for_a_sequence * whole.tiles) / blocks) + steps_for_a_sequence;
  double room = share;
  double used = 1;
  Tally dealt{.steps = whole.steps, .keys = whole.keys};
  const double rows = whole.whole_rows / whole.tiles;
  lister.walk(stride, [&](Count tiles, Count steps) {
    for (double left = tiles; left > 0;) {
      const double fitting = std::min(std::floor(room / (steps + steps_for_a_sequence)), left);
      room -= fitting * (steps + steps_for_a_sequence);
      dealt.tiles += fitting;
      dealt.whole_rows += fitting * rows;
      left -= fitting;
      if (left == 0) break;
      const double here = std::max(room - steps_for_a_sequence, 0.0);
      const double further = std::ceil((steps - here) / (share - steps_for_a_sequence));
      const double parts = further + (here > 0 ? 1 : 0);
      room = further * (share - steps_for_a_sequence) - (steps - here);
      used += further;
      dealt.tiles += parts;
      (parts > 1 ? dealt.split_rows : dealt.whole_rows) += rows;
      dealt.partial_rows += parts > 1 ? parts * rows : 0;
      --left;
    }
  });
  used = std::min<double>(used, blocks);
  dealt.tiles = used * std::max(std::round(dealt.tiles / used), 1.0);
  steps_of_a_tile = static_cast<Count>(std::ceil(whole.steps / dealt.tiles));
  return dealt;
}

Count whole_count(double amount) { return std::max<Count>(std::llround(amount), 1); }

/// Sets the steps of the tiles of one slab, of which there are `tiles` before any is split.
Tally list_steps(const AttentionKernel& kernel, const AttentionProblem& problem, Count tiles, Count slots,
                 Steps& steps) {
  const Count slabs = problem.heads / heads_in_a_slab(kernel, problem);
  const bool fixed = kernel.splitting == Splitting::by_longest;
  const Count stride = ceil_div(tiles * (fixed ? kernel.splits : 1), most_listed);
  const auto nothing = [](Count, Count) {};
  TileLister lister(kernel, problem);
  Tally tally = lister.walk(stride, nothing);
  if (kernel.splitting == Splitting::evenly)
    return deal_evenly(lister, tally, stride, std::max<Count>(slots / slabs, 1), steps.count);
  if (kernel.splits > 1) {
    const Count of_longest = ceil_div(ceil_div(problem.seq_kv, kernel.tile_n), kernel.splits);
    const auto even_share = static_cast<Count>(std::ceil(split_slack * tally.steps * slabs / slots));
    lister.set_longest_part(fixed ? of_longest : std::max(of_longest, even_share));
    tally = lister.walk(stride, nothing);
  }
  steps.neighbours = ceil_div(whole_count(tally.tiles), most_listed);
  const TableWriter writer(steps.neighbours, steps.table);
  lister.walk(stride, writer);
  writer.close();
  steps.count = std::ranges::max(steps.table);
  return tally;
}

}  // namespace

AttentionLayout listed_layout(const AttentionKernel& kernel, const AttentionProblem& problem,
                              const Hardware& hardware) {
  const Count slots = hardware.sm.count;
  const Count heads = heads_in_a_slab(kernel, problem);
  const Count slabs = problem.heads / heads;
  const Count padded_tiles =
      checked_product("tiles", {ceil_div(problem.seq_q * heads, kernel.tile_m), kernel.splits, slabs, problem.batch});
  const Count unsplit_tiles =
      (kernel.padding == Padding::run ? padded_tiles / kernel.splits
                                      : attention_tiles(problem, kernel.tile_m, kernel.packs_heads)) /
      slabs;
  AttentionLayout layout{.grid = {.persistent = kernel.persistent}};
  Steps& steps = layout.grid.steps;
  Tally tally = list_steps(kernel, problem, unsplit_tiles, slots, steps);
  const double parts = tally.tiles / unsplit_tiles;
  std::vector<Count> placed = placed_tiles(kernel, problem, hardware);
  const bool heads_outside = kernel.batch_before_heads && kernel.splits == 1 && placed.empty();
  const Count beside = heads_outside ? 1 : slabs;  // slabs whose tiles run side by side
  const Count tiles = placed.empty() ? whole_count(tally.tiles) * beside : std::ssize(placed);
  if (!placed.empty()) {
    tally.tiles = 1.0 * tiles / slabs;
    tally.steps = 1.0 * std::reduce(placed.begin(), placed.end()) / slabs;
    steps = {.count = std::ranges::max(placed), .table = std::move(placed)};
  } else if (!steps.table.empty()) {
    steps.neighbours *= beside;
  }
  const Count matrices = slabs / beside;
  const Count group = heads_outside ? slabs / problem.kv_heads : 1;
  layout.grid.tiles = {tiles, 1, group, matrices / group};
  // Blocks without work hold the others up only as far as they land on the same SMs.
  const double all_tiles = 1.0 * tiles * matrices;
  if (kernel.padding == Padding::idle)
    layout.grid.idle_blocks = std::llround(std::max(padded_tiles - all_tiles, 0.0) * std::min(all_tiles / slots, 1.0));
  layout.lookups = is_ragged(problem) ? 1 + 1.0 * layout.grid.idle_blocks / all_tiles : 0;

  const Side slab{1, Affine(Affine::w, group) + Affine(Affine::z)};
  const auto rows_of = [&](double rows, double passes = 1) {
    return MatrixRows{slab, Side{static_cast<Count>(std::ceil(passes * rows / tally.tiles)),
                                 {Affine::x, static_cast<Count>(std::ceil(rows / tally.tiles))},
                                 true}};
  };
  const double rows = tally.whole_rows + tally.split_rows;
  const BatchTotals batch = batch_totals(problem);
  layout.query_shape = {matrices, whole_count(batch.queries * heads * beside)};
  layout.queries = rows_of(rows, parts);
  if (tally.whole_rows > 0) layout.results = rows_of(tally.whole_rows);
  if (tally.split_rows > 0) {
    layout.partials = rows_of(tally.partial_rows);
    layout.partial_shape = {matrices, whole_count(tally.partial_rows * beside)};
    layout.combined_rows = whole_count(tally.split_rows * slabs);
    layout.combined_parts = static_cast<int>(std::lround(tally.partial_rows / tally.split_rows));
  }
  // A window's first step starts before its first key.
  const double fetched =
      std::min(batch.seen_keys + (problem.window > 0 ? problem.batch * kernel.tile_n / 2.0 : 0), batch.keys);
  const Count key_matrices = matrices / group;
  layout.key_shape = {key_matrices, whole_count(fetched * problem.kv_heads / key_matrices)};
  // Threads fetch only real keys, and TMA whole boxes.
  const Count keys = kernel.producer ? kernel.tile_n : whole_count(std::ceil(tally.keys / tally.steps));
  layout.keys = {
      Side{1, Affine::w},
      Side{keys, Affine(Affine::x, ceil_div(layout.key_shape[1], tiles)) + Affine(Affine::step, keys), true}};
  return layout;
}

}  // namespace tilecast
