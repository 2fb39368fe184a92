#include "model/cost/operands.hpp"

#include <algorithm>
#include <cmath>

#include "model/hardware/mechanisms.hpp"

namespace tilecast {
namespace {

constexpr int partial_sectors_for_a_refill =
    7;  // hand-set: by Nsight Compute; a neighbour's store completes the others in time
constexpr double hot_line_spread = 0.6;  // hand-set: as the `atomics` microbenchmark shows on 1 to 512 lines
constexpr int bursts_in_a_run = 4;       // that lie side by side in one page of DRAM

}  // namespace

Bytes whole_bytes_of(const Region& region, const Transfer& transfer, int unit_bytes) {
  const RowPattern& box = transfer.requests.box;
  const Bytes useful = region.elements() * transfer.requests.element_bytes;
  if (box.rows <= 1 || useful == 0) return useful;
  const bool single =
      transfer.access->gather && transfer.access->gather->dimension + 1 == std::ssize(transfer.access->box);
  const Bytes row =
      single ? box.row_bytes : std::min<Bytes>(region.row_elements * transfer.requests.element_bytes, box.pitch_bytes);
  return std::max(RowPattern{useful / row, row, box.pitch_bytes, box.alignment}.units(unit_bytes) * unit_bytes, useful);
}

PricedOperand operand_of(const Transfer& transfer, const BoxTraffic& traffic, const Hardware& hardware) {
  const Mechanisms& costs = *hardware.mechanisms;
  const Access& access = *transfer.access;
  const Reach& reach = transfer.reach;
  const RowPattern& box = transfer.requests.box;
  const int burst_bytes = std::max<int>(hardware.dram.burst_bytes, sector_bytes);
  PricedOperand operand{.size = whole_bytes_of(reach.launch, transfer, sector_bytes) * std::min(access.passes, 1.0),
                        .axes = reach.axes,
                        .written = transfer.stores,
                        .streamed = reach.advances && !transfer.ranges.steps_follow_y,
                        .multicast = 1.0 * access.multicast,
                        .request_cost = traffic.l2_bytes / traffic.bytes};
  const Bytes in_bursts = whole_bytes_of(reach.launch, transfer, burst_bytes) * std::min(access.passes, 1.0);
  // Tiles that walk down an array side by side, each through a strip of its own, read its rows whole.
  const Side& columns = access.box.back();
  const bool side_by_side = !transfer.stores && reach.advances && reach.axes.all() &&
                            columns.at.times[Affine::step] == 0 && columns.at.times[Affine::x] == columns.size;
  const Bytes row_bytes = box.row_bytes * (side_by_side ? transfer.ranges.counts[Affine::x] : 1);
  const Bytes run =
      box.is_contiguous() || box.pitch_bytes <= burst_bytes ? HUGE_VAL : std::max<Bytes>(row_bytes, burst_bytes);
  if (box.row_bytes < burst_bytes && in_bursts > operand.size && !box.is_contiguous()) {
    const double sparse = std::clamp((1.0 * box.pitch_bytes / burst_bytes - 1) / (bursts_in_a_run - 1), 0.0, 1.0);
    operand.dram_cost += costs.sparse_burst_cost * sparse * sparse;
  } else {
    const double shortness = line_bytes / run;
    operand.dram_cost += (transfer.stores ? costs.short_write_cost : costs.short_read_cost * shortness) * shortness;
  }
  if (!transfer.stores) {
    if (!box.is_contiguous() && box.pitch_bytes % burst_bytes != 0 && box.row_bytes >= burst_bytes)
      operand.dram_cost += costs.odd_row_cost * std::min(line_bytes / box.row_bytes, 1.0);
    if ((reach.advances || transfer.repeats > 1) && run == HUGE_VAL) operand.dram_cost += costs.stream_cost;
    // A row that is listed again is still in L2 if all the rows fit there.
    const Bytes effective = hardware.l2.effective_fraction * hardware.l2.size_bytes;
    const double evicted = std::max(1 - effective / (operand.size * reach.distinct), 0.0);
    operand.overfetch = in_bursts / operand.size * (reach.distinct + (1 - reach.distinct) * evicted);
    return operand;
  }

  // L2 completes from DRAM what a block leaves of a sector, and all that an atomic adds to.
  operand.size *= reach.distinct;
  const double tiles =
      transfer.ranges.counts[0] * transfer.ranges.counts[1] * transfer.ranges.counts[2] * transfer.ranges.counts[3];
  const double runs = tiles * transfer.passes * transfer.repeats;
  if (access.instruction == AccessInstruction::atomic) {
    operand.refill = std::min(operand.size / (runs * traffic.bytes), 1.0);
    // One line takes one atomic at a time, and lines that share a slice of L2 wait for one another too.
    const double at_once = std::pow(std::max(operand.size / line_bytes, 1.0), hot_line_spread);
    const double in_turn_ns = traffic.lines / at_once * hardware.l2.atomic_line_ns;
    operand.request_cost = std::max(
        operand.request_cost, in_turn_ns * hardware.l2.bandwidth_gb_s * hardware.l2.write_achieved / traffic.bytes);
  } else if (!box.is_contiguous()) {
    const RowPattern tile{box.rows,
                          std::min<Bytes>(reach.tile.row_elements * transfer.requests.element_bytes, box.pitch_bytes),
                          box.pitch_bytes, box.alignment};
    const double boxes =
        std::min(reach.tile.elements() * transfer.requests.element_bytes / tile.bytes() * tiles / runs, 1e18);
    operand.refill = tile.is_contiguous() ? 0 : boxes * box.partial_units(sector_bytes) * sector_bytes / traffic.bytes;
    if (box.pitch_bytes > burst_bytes) {
      operand.refill /= partial_sectors_for_a_refill;
      operand.refill_cost = costs.refill_cost * partial_sectors_for_a_refill;
    }
  }
  return operand;
}

int OperandList::add(const PricedOperand& operand, Bytes moved) {
  const auto difference = [&](const PricedOperand& other) {
    if (other.written != operand.written) return HUGE_VAL;
    return 4.0 * (other.axes ^ operand.axes).count() + (other.reuse_distance != operand.reuse_distance ? 2 : 0) +
           (other.multicast != operand.multicast || other.streamed != operand.streamed ? 1 : 0);
  };
  const auto nearest = std::ranges::min_element(operands_, {}, difference);
  const bool has_other_kind =
      std::ranges::any_of(operands_, [&](const PricedOperand& other) { return other.written != operand.written; });
  const bool full = std::ssize(operands_) + (has_other_kind ? 0 : 1) >= max_operands;
  if (nearest == operands_.end() || difference(*nearest) == HUGE_VAL || (difference(*nearest) > 0 && !full)) {
    moved_[operands_.size()] = moved;
    operands_.push_back(operand);
    return static_cast<int>(operands_.size()) - 1;
  }
  const auto index = static_cast<int>(nearest - operands_.begin());
  const double by_traffic = moved / (moved_[index] += moved);
  const double by_size = operand.size / (nearest->size += operand.size);
  for (const auto member : {&PricedOperand::request_cost, &PricedOperand::refill, &PricedOperand::refill_cost})
    *nearest.*member = std::lerp(*nearest.*member, operand.*member, by_traffic);
  for (const auto member : {&PricedOperand::dram_cost, &PricedOperand::overfetch})
    *nearest.*member = std::lerp(*nearest.*member, operand.*member, by_size);
  return index;
}

// L2 ends up with results and inputs in the proportion in which they came. Results that stay there are not free: but
// for the last to come, reads wait while L2 takes them in. A launch that finds another's results in L2 writes those
// back in place of its own. Blocks that read in many rounds end together, so a wave of those writes when no reads go
// on.
void keep_results(Bytes inherited, double wave_share, double rounds, const Hardware& hardware, PricedLaunch& launch) {
  const Mechanisms& costs = *hardware.mechanisms;
  Bytes written = 0;
  Bytes all = 0;
  for (const PricedOperand& operand : launch.operands) {
    written += operand.written ? operand.size : 0;
    all += operand.reuse_distance ? 0 : operand.size * operand.overfetch;
  }
  if (written == 0) return;
  const L2Spec& l2 = hardware.l2;
  const Bytes room = l2.dirty_fraction * l2.size_bytes;
  const Bytes last_wave = written * wave_share;
  const Bytes kept =
      std::min({written, std::max(l2.size_bytes * written / all, last_wave), std::max(room - inherited, 0.0)});
  const double onset = 1 / (1 + std::pow(costs.free_waves * wave_share * (1 - 1 / rounds), 2));
  const Bytes free = std::min(written * (1 - costs.kept_cost * onset * written / all), costs.free_room * room);
  launch.kept_bytes = kept;
  launch.stalling_bytes = kept - std::clamp(free, 0.0, kept);
}

}  // namespace tilecast
