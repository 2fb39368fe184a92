#include "model/cost/transfers.hpp"

#include <algorithm>
#include <cmath>

#include "model/cost/reuse.hpp"
#include "model/hardware/mechanisms.hpp"

namespace tilecast {
namespace {

constexpr int widest_copy_bytes = 16;  // only this `cp.async` bypasses L1
constexpr int l1_tags_per_cycle = 4;
constexpr int partial_sectors_for_a_refill = 7;  // by Nsight Compute; a neighbour's store completes the others in time
constexpr int slice_run_bytes = 4 * line_bytes;  // adjacent ones that lie in one slice of L2
constexpr int bursts_in_a_run = 4;               // that lie side by side in one page of DRAM

bool uses_l1(const Transfer& transfer) {
  const Access& access = *transfer.access;
  return !transfer.stores &&
         (access.instruction == AccessInstruction::plain ||
          (access.instruction == AccessInstruction::cp_async && access.width_bytes < widest_copy_bytes));
}

/// The bytes that a region takes up in whole sectors or bursts.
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

/// What one box asks of the link and of L2, if L1 knows nothing of it.
struct BoxTraffic {
  Bytes bytes = 0;  ///< in whole sectors
  Cycles link_cycles = 0;
  Bytes l2_bytes = 0;  ///< in wide, aligned requests that would keep L2 as long
  double lines = 0;
  double wavefronts = 0;
  double whole_lines = 1;    ///< the share of its requests' lines that it wants
  Bytes zeros_l2_bytes = 0;  ///< the same as `l2_bytes`, for what TMA fills in beyond the array's edge
};

/// L1 fetches each sector of a box once. Other loads, and all stores, go out as their instructions shape them.
BoxTraffic traffic_of(const Transfer& transfer, double waves, const Hardware& hardware) {
  const Mechanisms& costs = *hardware.mechanisms;
  const Access& access = *transfer.access;
  const auto& [box, one, element_bytes, issued] = transfer.requests;
  double elements = transfer.reach.inside;
  for (const Side& side : access.box) elements *= side.size;
  const Bytes useful = elements * element_bytes;
  const double requests = useful * access.passes / one.bytes();
  // TMA fills the end of a line that it reads anyway at no cost.
  const Bytes asked_row = access.box.back().size * element_bytes;
  const double in_lines = access.instruction == AccessInstruction::tma && box.row_bytes < asked_row
                              ? std::min(std::ceil(box.row_bytes / line_bytes) * line_bytes, asked_row) / box.row_bytes
                              : 1;
  const double masked = std::max(issued - requests * in_lines, 0.0);
  const double box_rows = access.box.size() > 1 ? std::prev(access.box.end(), 2)->size : 1;
  const double rows_past_the_array = access.request ? 0 : std::max(box_rows / box.rows, 1.0) - 1;
  const double masked_lines =
      (masked + issued * std::min(rows_past_the_array, 256 / one.rows - 1)) * std::max(one.bytes() / line_bytes, 1.0);
  double sectors = requests * one.units(sector_bytes);
  double lines = requests * one.units(line_bytes);
  const L2Spec& l2 = hardware.l2;

  if (transfer.stores) {
    // A line's sectors take a cycle each. A mask, or an atomic's operation, takes one more.
    const double headers = access.instruction == AccessInstruction::atomic
                               ? lines
                               : std::min(requests * one.partial_units(sector_bytes), lines);
    const Bytes sent = (sectors + headers) * sector_bytes;
    const double wavefronts =
        access.instruction == AccessInstruction::tma
            ? useful / line_bytes
            : std::max({issued * costs.plain_wavefronts, requests * one.bytes() / line_bytes, lines});
    return {sectors * sector_bytes, sent / (l2.sm_achieved * l2.sm_write_bytes_per_clock),
            costs.l2_write_cost * std::max(sent, lines * l2.request_bytes), lines, wavefronts};
  }

  // Lines that lie apart fall unevenly on the banks of L1's tags, and the fullest sets the pace.
  const double even_tags = one.units(line_bytes) / l1_tags_per_cycle;
  const double tags = even_tags + (one.is_contiguous() ? 0 : std::max(std::sqrt(even_tags) - 1, 0.0));
  const double through_l1 = requests * std::max(one.bank_passes(), tags);
  double wavefronts = std::max(issued * costs.plain_wavefronts, through_l1);
  double link_lines = lines;
  if (uses_l1(transfer)) {
    const double once =
        std::min(useful * std::min(access.passes, 1.0) / box.bytes() * box.units(sector_bytes), sectors);
    link_lines = lines = std::min(lines * once / sectors, once);
    sectors = once;
  } else if (access.instruction == AccessInstruction::cp_async) {
    // Where the halves of a sector do not land in one sector of shared memory, each fetches it on its own.
    const bool odd_source = (one.alignment | (one.is_contiguous() ? 0 : one.pitch_bytes)) % sector_bytes != 0;
    const bool odd_target = access.shared_alignment_bytes < sector_bytes;
    if (odd_source != odd_target && one.row_bytes > widest_copy_bytes) {
      const double halves = requests * one.bytes() / widest_copy_bytes;
      sectors = (useful * access.passes / sector_bytes + halves) / 2;
      link_lines = lines = (lines + costs.split_sector_requests * halves) / 2;
    }
  }
  if (access.instruction == AccessInstruction::cp_async) {
    wavefronts = uses_l1(transfer) ? through_l1 + hardware.l1.copy_cycles * issued
                                   : std::max(issued * widest_copy_bytes / 4, lines);
    wavefronts += costs.zero_fill_wavefronts * masked;
  } else if (access.instruction == AccessInstruction::tma) {
    const double own = 1.0 / access.multicast;
    wavefronts = costs.fill_conflicts * (useful / line_bytes + masked_lines);
    // The launch ends with a tile at the edge, which has more than the mean share of zeros.
    const double at_the_end =
        issued * (transfer.reach.inside - transfer.reach.at_the_edge) * std::max(one.bytes() / line_bytes, 1.0) / waves;
    link_lines = costs.tma_link_cost * (lines + masked_lines + costs.masked_link_cost * (masked_lines + at_the_end)) *
                 (own + (1 - own) * costs.multicast_link_share);
  }
  const double masked_run = (1 - transfer.reach.at_the_edge) * box_rows;
  const double whole_lines = std::min(useful * std::min(access.passes, 1.0) / (lines * line_bytes), 1.0);
  return {sectors * sector_bytes,
          link_lines * line_bytes / (l2.sm_achieved * l2.sm_read_bytes_per_clock),
          costs.l2_read_cost * std::max(sectors * sector_bytes, lines * l2.request_bytes),
          lines,
          wavefronts,
          whole_lines,
          access.instruction == AccessInstruction::tma
              ? (costs.masked_line_cost + costs.masked_run_cost * masked_run / 128) * masked_lines * line_bytes
              : 0};
}

/// A GPC fetches a line once for all its SMs that ask for it at the same time. Its blocks have consecutive tiles, and
/// drift apart from wave to wave. Multicast requests do not merge.
double unmerged_share(const Transfer& transfer, const BoxTraffic& box, double blocks, double resident,
                      const PricedLaunch& launch, const Hardware& hardware) {
  const Mechanisms& costs = *hardware.mechanisms;
  if (transfer.stores || transfer.reach.axes.all()) return 1;
  if (transfer.access->multicast > 1) return costs.multicast_read_cost;
  const double neighbours = std::min<double>(std::ranges::max(hardware.sm.gpc_sms), resident);
  const double repeated = 1 - slices_touched(launch.grid, transfer.reach.axes, neighbours) / neighbours;
  const double in_step = std::pow(blocks, -costs.merge_crowding * (1 - resident / launch.grid.tiles())) *
                         (launch.cluster_blocks > 1 ? costs.cluster_merging : 1) *
                         (transfer.access->instruction == AccessInstruction::tma ? costs.tma_merging : 1);
  return 1 - std::pow(std::max(repeated, 0.0), costs.merge_sharing) *
                 std::min(costs.merge_gain * hardware.l2.merged_fraction * in_step, 1.0) * box.whole_lines;
}

/// A small array lies in only a few of L2's slices, and those serve all the readers that bypass L1.
double slice_crowding(Bytes size, const Hardware& hardware) {
  return std::max(1024 * hardware.mechanisms->l2_spread_kib / std::max<Bytes>(size, slice_run_bytes), 1.0);
}

/// The share of what an SM asks for again that L1 no longer holds, after its blocks have read `distance` bytes.
double l1_miss_share(Bytes distance, double blocks, const PricedLaunch& launch, const Hardware& hardware) {
  const Bytes room = hardware.mechanisms->l1_share * (hardware.l1.size_bytes - blocks * launch.block.shared_bytes);
  return std::clamp(distance / std::max(room, 1.0) - 0.5, 0.0, 1.0);
}

/// Blocks that meet on an SM and read the same slice fetch it once.
double share_not_from_neighbours(Axes axes, const TileGrid& grid, double blocks, double resident) {
  if (axes.all() || blocks <= 1) return 1;
  const auto down = std::min<double>({1.0 * grid.raster_group, 1.0 * grid.extent[0], resident});
  const double across = std::clamp(resident / down, 1.0, 1.0 * grid.extent[1]);
  const double groups = std::clamp(resident / down / across, 1.0, grid.extent[0] / down);
  const double layers = std::max(resident / down / across / groups, 1.0);
  const double slices = (axes[0] ? down * groups : 1) * (axes[1] ? across : 1) * (axes[2] && axes[3] ? layers : 1);
  return slices * (1 - std::pow(1 - 1 / slices, blocks)) / blocks;
}

/// The share of a load that L2 has from an earlier load of the same action, in any tile. Between the two lies as much
/// of the array as one is shifted against the other.
double halo_share(const Transfer& later, const Transfer& earlier, const Hardware& hardware) {
  const double share = launch_overlap(*later.access, *earlier.access, later.ranges);
  const Bytes between = (1 - share) * earlier.reach.launch.elements() * earlier.requests.element_bytes;
  return share * std::clamp(1.5 - between / (hardware.l2.effective_fraction * hardware.l2.size_bytes), 0.0, 1.0);
}

/// What DRAM makes of an access's array: whole bursts, and pages that open for only a little of what they hold.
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
  const Bytes run =
      box.is_contiguous() || box.pitch_bytes <= burst_bytes ? HUGE_VAL : std::max<Bytes>(box.row_bytes, burst_bytes);
  if (box.row_bytes < burst_bytes && in_bursts > operand.size && !box.is_contiguous()) {
    const double sparse = std::clamp((1.0 * box.pitch_bytes / burst_bytes - 1) / (bursts_in_a_run - 1), 0.0, 1.0);
    operand.dram_cost += costs.sparse_burst_cost * sparse * sparse;
  } else {
    const double shortness = line_bytes / run;
    operand.dram_cost += (transfer.stores ? costs.short_write_cost : costs.short_read_cost * shortness) * shortness;
  }
  if (!transfer.stores) {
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
    // One line takes one atomic at a time.
    const double lines = std::max(operand.size / line_bytes, 1.0);
    const double in_turn_ns = traffic.lines / lines * hardware.l2.atomic_line_ns;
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

/// The engines tell only a few operands apart, so those that meet the same fate count as one.
class OperandList {
 public:
  explicit OperandList(std::vector<PricedOperand>& operands) : operands_(operands) {}

  int add(const PricedOperand& operand, Bytes moved) {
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

 private:
  std::vector<PricedOperand>& operands_;
  std::array<Bytes, max_operands> moved_{};
};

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
  const double onset = 1 / (1 + std::pow(costs.free_waves * wave_share * (1 - 1 / rounds), 2) +
                            std::pow(costs.free_mib * 0x1p20 / written, 2));
  const Bytes free = std::min(written * (1 - costs.kept_cost * onset * written / all), costs.free_room * room);
  launch.kept_bytes = kept;
  launch.stalling_bytes = kept - std::clamp(free, 0.0, kept);
}

/// Notes what a launch has read and written of each array, and gives the results that it found from the one before.
Bytes add_to_history(const std::vector<Bytes>& touched, Bytes launch_bytes, std::vector<ArrayHistory>& history) {
  Bytes inherited = 0;
  for (std::size_t array = 0; array < history.size(); ++array) {
    ArrayHistory& past = history[array];
    const Bytes read = touched[2 * array];
    const Bytes written = touched[2 * array + 1];
    inherited += past.dirty ? past.written : 0;
    if (past.written == 0) past.read = std::max(past.read, read);
    past.read_back = written == 0 && (past.read_back || (past.written > 0 && read > 0));
    past.written = std::max(past.written, written);
    past.dirty = written > 0;
    if (past.bytes_since) *past.bytes_since += launch_bytes;
    if (read + written > 0) past.bytes_since = launch_bytes / 2;
  }
  return inherited;
}

/// What an earlier load of the tile has read already, and whether that was in the same action.
struct Repeat {
  double share = 0;
  bool at_once = false;
  double in_launch = 0;  ///< with what the neighbouring tiles read in that action, which meets it in L2
};

Repeat repeat_of(const Transfer& transfer, std::span<const Transfer> before, const Hardware& hardware) {
  Repeat repeat;
  for (const Transfer& earlier : before) {
    if (earlier.array != transfer.array || earlier.stores != transfer.stores) continue;
    const double share = overlap(*transfer.access, transfer.ranges, *earlier.access, earlier.ranges);
    const bool at_once = earlier.action == transfer.action;
    if (share > repeat.share) repeat = {share, at_once, std::max(repeat.in_launch, share)};
    if (at_once && !transfer.stores)
      repeat.in_launch = std::max(repeat.in_launch, halo_share(transfer, earlier, hardware));
  }
  return repeat;
}

}  // namespace

void price_transfers(std::span<Transfer> transfers, double blocks, double resident, const Hardware& hardware,
                     std::vector<ArrayHistory>& history, PricedLaunch& launch) {
  const Mechanisms& costs = *hardware.mechanisms;
  const auto tiles = static_cast<double>(launch.grid.tiles());

  std::vector<Repeat> repeats(transfers.size());
  Bytes tile_reads = 0;
  Bytes tile_bytes = 0;
  Bytes launch_bytes = 0;
  double rounds = 1;
  double passes = 1;
  for (std::size_t index = 0; index < transfers.size(); ++index) {
    const Transfer& transfer = transfers[index];
    repeats[index] = repeat_of(transfer, transfers.first(index), hardware);
    if (!transfer.stores) rounds = std::max(rounds, transfer.repeats * transfer.passes);
    const Bytes fresh = (transfer.access->evict_first ? 0 : 1 - repeats[index].share) * transfer.requests.element_bytes;
    tile_reads += uses_l1(transfer) ? fresh * transfer.reach.tile.elements() : 0;
    tile_bytes += transfer.reach.axes.all() ? fresh * transfer.reach.tile.elements() : 0;
    passes += !transfer.stores && !repeats[index].at_once && transfer.reach.axes.all() ? repeats[index].share : 0;
    launch_bytes += (1 - repeats[index].in_launch) * transfer.requests.element_bytes *
                    transfer.reach.launch.elements() * transfer.reach.distinct;
  }

  OperandList operands(launch.operands);
  std::vector<Bytes> touched(2 * history.size());  // read, then written
  for (std::size_t index = 0; index < transfers.size(); ++index) {
    Transfer& transfer = transfers[index];
    const auto [again, at_once, in_launch] = repeats[index];
    if (transfer.reach.inside == 0) continue;
    const BoxTraffic box = traffic_of(transfer, tiles / resident, hardware);
    PricedOperand operand = operand_of(transfer, box, hardware);
    operand.request_cost *= unmerged_share(transfer, box, blocks, resident, launch, hardware);
    if (!transfer.stores && !uses_l1(transfer)) operand.request_cost *= slice_crowding(operand.size, hardware);
    operand.request_cost += box.zeros_l2_bytes / box.bytes;
    const ArrayHistory& past = history[transfer.memory];
    const Bytes known = std::max(past.read, past.written);  // none, if it comes whole from the call before
    const bool mostly_known = !transfer.stores && (known == 0 || 2 * known >= operand.size);
    operand.from_last_launch = mostly_known && past.dirty;
    if (mostly_known && past.bytes_since)
      operand.reuse_distance = costs.reuse_distance * (*past.bytes_since + launch_bytes / 2);

    double first = 1 - again;  // of the box's bytes, those that pass the link for the first time and again
    double second = again;
    if (uses_l1(transfer)) {
      const Bytes requested = box.bytes * transfer.repeats * transfer.passes;
      const double new_share = std::min(whole_bytes_of(transfer.reach.tile, transfer, sector_bytes) / requested, 1.0);
      const Bytes in_lines = box.bytes * transfer.requests.box.units(line_bytes) * line_bytes /
                             (transfer.requests.box.units(sector_bytes) * sector_bytes);
      const double kept_soon = (1 - new_share) * (1 - l1_miss_share(blocks * in_lines, blocks, launch, hardware));
      const double own =
          (1 - kept_soon) * share_not_from_neighbours(transfer.reach.axes, launch.grid, blocks, resident);
      first *= own;
      transfer.in_flight_for_others = (1 - kept_soon - own) * (1 - again) * resident / tiles;
      second *= at_once ? 0 : own * l1_miss_share(blocks * tile_reads, blocks, launch, hardware);
    }
    const Bytes bytes = box.bytes * transfer.repeats;
    const Bytes size = operand.size;
    if (transfer.stores || at_once) first += std::exchange(second, 0);
    if (first > 0) {
      operand.size = size * (1 - in_launch);
      if (operand.size == 0) operand.size = sector_bytes;
      transfer.bytes[operands.add(operand, first * bytes * transfer.passes)] += first * bytes;
    }
    if (second > 0) {
      // Between two passes over a tile's data lies what all the other resident blocks touch.
      operand.size = size * second;
      operand.reuse_distance = costs.pass_distance * resident * tile_bytes / passes;
      operand.of_one_tile = true;
      transfer.bytes[operands.add(operand, second * bytes * transfer.passes)] += second * bytes;
    }
    transfer.beyond_l1 = first + second;
    transfer.link_cycles = box.link_cycles * transfer.repeats * transfer.beyond_l1;
    transfer.wavefronts = box.wavefronts * transfer.repeats;
    touched[2 * transfer.memory + (transfer.stores ? 1 : 0)] +=
        (1 - in_launch) * transfer.reach.launch.elements() * transfer.reach.distinct * transfer.requests.element_bytes *
        std::min(transfer.access->passes, 1.0);
  }

  keep_results(add_to_history(touched, launch_bytes, history), resident / tiles, rounds, hardware, launch);
}

}  // namespace tilecast
