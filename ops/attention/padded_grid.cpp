#include <algorithm>
#include <iterator>

#include "model/plan/occupancy.hpp"
#include "ops/attention/layout.hpp"
#include "ops/attention/ragged.hpp"

// The dispatcher deals blocks out to the SMs in turn, and cannot tell which have work. So in a padded grid two long
// tiles may share an SM while others stay empty.
namespace tilecast {
namespace {

constexpr Count most_placed_blocks = 1 << 15;
constexpr Count most_placed_waves = 2;  // later, the first wave's places are forgotten

/// Of every block in the order of dispatch; 0 for one without work.
std::vector<Count> steps_of_blocks(const AttentionKernel& kernel, const AttentionProblem& problem) {
  const Count heads = heads_in_a_slab(kernel, problem);
  const Count slabs = problem.heads / heads;
  const Count places = ceil_div(problem.seq_q * heads, kernel.tile_m);
  const Count part = ceil_div(ceil_div(problem.seq_kv, kernel.tile_n), kernel.splits);
  const Count of_a_slab = places * kernel.splits;
  if (1.0 * of_a_slab * slabs * problem.batch > most_placed_blocks) return {};
  const bool heads_outside = kernel.batch_before_heads && kernel.splits == 1;
  std::vector<Count> blocks(of_a_slab * slabs * problem.batch);
  Count sequence = 0;
  for_each_run(problem, [&](Count sequences, const Mask& mask) {
    for (Count block = 0; block < of_a_slab; ++block) {
      const Count first_row = block % places * kernel.tile_m;
      if (first_row >= mask.seq_q * heads) continue;
      const KeyRange keys =
          mask.keys(first_row / heads, std::min(ceil_div(first_row + kernel.tile_m, heads), mask.seq_q));
      const Count first = block / places * part;
      const Count steps =
          std::min(ceil_div(keys.end, kernel.tile_n), first + part) - std::max(keys.begin / kernel.tile_n, first);
      for (Count copy = 0; copy < sequences * slabs && steps > 0; ++copy) {
        const Count matrix =
            heads_outside ? copy / sequences * problem.batch + sequence + copy % sequences : sequence * slabs + copy;
        blocks[matrix * of_a_slab + block] = steps;
      }
    }
    sequence += sequences;
  });
  return blocks;
}

}  // namespace

std::vector<Count> placed_tiles(const AttentionKernel& kernel, const AttentionProblem& problem,
                                const Hardware& hardware) {
  if (kernel.padding != Padding::idle) return {};
  const BlockResources needs{kernel.threads, kernel.registers.asked(), kernel.shared_bytes};
  const Count sms = hardware.sm.count;
  const Count slots = sms * occupancy(needs, hardware).blocks_per_sm;
  if (slots <= sms || attention_tiles(problem, kernel.tile_m, kernel.packs_heads) > most_placed_waves * slots)
    return {};
  const std::vector<Count> blocks = steps_of_blocks(kernel, problem);
  if (std::ssize(blocks) - std::ranges::count(blocks, 0) > most_placed_waves * slots) return {};

  // A block without work gives its slot back at once, and later blocks go to the emptiest SMs.
  std::vector<std::vector<Count>> resident(sms);
  const auto residents = [](const std::vector<Count>& own) { return own.size(); };
  auto next = blocks.begin();
  for (Count block = 0, taken = 0; next != blocks.end() && taken < slots; ++block, ++next) {
    if (*next == 0) continue;
    auto& own = block < slots ? resident[block % sms] : *std::ranges::min_element(resident, {}, residents);
    own.push_back(*next);
    ++taken;
  }
  std::ranges::stable_sort(resident, std::greater{}, residents);
  // A plan's tiles take the SMs in turn too, so a tile of one step stands in for the blocks on an SM that has fewer.
  std::vector<Count> tiles;
  const std::size_t layers = resident.front().size();
  for (std::size_t layer = 0; layer < layers; ++layer) {
    for (const std::vector<Count>& own : resident) {
      if (layer < own.size() || layer + 1 < layers) tiles.push_back(layer < own.size() ? own[layer] : 1);
    }
  }
  std::copy_if(next, blocks.end(), std::back_inserter(tiles), [](Count steps) { return steps > 0; });
  return tiles;
}

}  // namespace tilecast
