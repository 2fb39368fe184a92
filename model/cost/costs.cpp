#include "model/cost/costs.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tilecast {
namespace {

constexpr double bytes_per_us(double gb_s) { return gb_s * 1e3; }
constexpr double share(double part, double whole) { return whole > 0 ? part / whole : 0; }

/// Two queues in series, fed in bursts: when both are nearly full, each sometimes leaves the other idle.
Cycles in_series(Cycles first, Cycles second) {
  const auto fourth_power = [](double x) { return x * x * x * x; };
  return std::sqrt(std::sqrt(fourth_power(first) + fourth_power(second)));
}

/// fp64 has only the one-warp instruction, and that reaches the full rate even where other types need the asynchronous
/// one.
double achieved_share(const PricedLaunch& launch, const Hardware& hardware) {
  if (launch.path == MatrixPath::fma) return hardware.sm.fma_achieved;
  return launch.path == MatrixPath::mma && launch.math != DType::fp64 ? hardware.tensor.mma_achieved
                                                                      : hardware.tensor.async_achieved;
}

ActionCost work_cost(const PricedWork& work, const PricedRole& role, const PricedLaunch& launch,
                     const Hardware& hardware) {
  const SmSpec& sm = hardware.sm;
  const Efficiency& efficiency = launch.efficiency;
  ActionCost cost;
  if (work.matrix_flops > 0) {
    cost.matrix_cycles = work.matrix_flops / (matrix_flops_per_clock(launch, hardware) *
                                              achieved_share(launch, hardware) * efficiency.matrix);
  }
  ByResource& busy = cost.on_sm.busy;
  busy[Resource::fma] = 2 * work.fma_ops / (sm.fp32_flops_per_clock * sm.fma_achieved);
  busy[Resource::special] = work.special_ops / (sm.special_results_per_clock * sm.special_achieved);
  busy[Resource::shared] = (work.shared_bytes + efficiency.fill_conflicts * work.filled_bytes) /
                           (hardware.shared.bytes_per_clock * hardware.shared.achieved);

  // The units of one instruction stream overlap only in part.
  const Cycles others = in_series(in_series(busy[Resource::fma], busy[Resource::special]), busy[Resource::shared]);
  busy[Resource::matrix] = cost.matrix_cycles + efficiency.interference * others;

  // A warp is tied to one partition's units, and stalls on its own results unless another warp fills the gaps.
  const double warps_per_partition = static_cast<double>(role.warps) / sm.partitions;
  const Cycles stalls = efficiency.stall * others + efficiency.matrix_stall * cost.matrix_cycles;
  const double unused_partitions = std::max(1 / warps_per_partition - 1, 0.0);
  const Cycles in_partitions = std::max({cost.matrix_cycles, busy[Resource::fma], busy[Resource::special]});
  cost.on_sm.duration = std::max(busy[Resource::matrix] + unused_partitions * in_partitions, others) +
                        stalls / warps_per_partition + work.wait;
  cost.copies = role.copies;
  cost.collision = efficiency.collisions * std::max(busy[Resource::matrix], others);
  return cost;
}

double load_cost(const PricedLaunch& launch, const Hardware& hardware) {
  return hardware.l2.sms_per_link > 1 ? launch.efficiency.load_cost : 1;
}

/// What one byte of an operand costs beyond the SM.
struct ByteCost {
  double l2_us = 0;
  double dram_us = 0;
  double from_dram = 0;  ///< the chance that the byte waits for DRAM, for itself or for a tile that shares it
};

using ByteCosts = std::array<std::array<ByteCost, max_operands>, 2>;

ByteCosts byte_costs(const PricedLaunch& launch, const L2Traffic& traffic, const Hardware& hardware) {
  const L2Spec& l2 = hardware.l2;
  const DramSpec& dram = hardware.dram;
  // Each line that comes into L2, read or written, pushes its share of the dirty lines out.
  const double write_back_us = share(traffic.written_back, traffic.dram_read() + traffic.written) /
                               bytes_per_us(dram.bandwidth_gb_s * dram.write_achieved);
  const double fill_us = 1 / bytes_per_us(dram.bandwidth_gb_s * dram.read_achieved) + write_back_us;
  const double stall_us = traffic.stalling == 0 ? 0
                                                : traffic.stalling / traffic.requested() /
                                                      bytes_per_us(dram.bandwidth_gb_s * dram.write_achieved);
  ByteCosts costs;
  for (std::size_t wave = 0; wave < costs.size(); ++wave) {
    for (std::size_t index = 0; index < launch.operands.size(); ++index) {
      const PricedOperand& operand = launch.operands[index];
      if (operand.written) {
        costs[wave][index] = {operand.request_cost / bytes_per_us(l2.bandwidth_gb_s * l2.write_achieved),
                              write_back_us};
        continue;
      }
      const OperandReads& reads = traffic.reads[wave][index];
      const double sent = 1 / operand.multicast;
      const double served = sent - l2.merged_fraction * std::max(sent - share(reads.distinct, reads.requested), 0.0);
      const bool neighbours_share = !operand.axes[0] && std::min(launch.grid.raster_group, launch.grid.extent[0]) > 1;
      const double unmerged = neighbours_share && l2.merged_fraction > 0 ? 1 - launch.efficiency.neighbour_merge : 1;
      costs[wave][index] = {served * unmerged * operand.request_cost * load_cost(launch, hardware) /
                                bytes_per_us(l2.bandwidth_gb_s * l2.achieved),
                            share(reads.missed, reads.requested) * fill_us * operand.dram_cost + stall_us,
                            std::min(share(reads.missed, reads.distinct), 1.0)};
    }
  }
  return costs;
}

ActionCost transfer_cost(const PricedAction& action, const PricedLaunch& launch, const ByteCosts& bytes,
                         const Hardware& hardware) {
  const L2Spec& l2 = hardware.l2;
  const bool loads = action.kind == PricedAction::Kind::load;
  ActionCost cost;
  Bytes on_link = 0;
  for (std::size_t index = 0; index < launch.operands.size(); ++index) {
    const PricedOperand& operand = launch.operands[index];
    const double own = 1 / operand.multicast;
    on_link += action.bytes[index] * operand.request_cost * (own + (1 - own) * launch.efficiency.multicast_link_share);
  }
  if (loads) on_link *= load_cost(launch, hardware);
  cost.on_sm.duration = on_link / (l2.sm_achieved * (loads ? l2.sm_read_bytes_per_clock : l2.sm_write_bytes_per_clock));
  cost.on_sm.busy[loads ? Resource::load_link : Resource::store_link] = cost.on_sm.duration;
  cost.contention_per_sm = launch.efficiency.link_contention * (l2.sms_per_link - 1) / hardware.sm.count;
  cost.on_sm.latency = loads ? launch.efficiency.load_latency : 0;

  for (std::size_t wave = 0; wave < bytes.size(); ++wave) {
    ActionCost::Memory& memory = cost.memory[wave];
    double all_hit = 1;
    for (std::size_t index = 0; index < launch.operands.size(); ++index) {
      if (action.bytes[index] == 0) continue;
      (loads ? memory.l2_read_us : memory.l2_write_us) += action.bytes[index] * bytes[wave][index].l2_us;
      memory.dram_us += action.bytes[index] * bytes[wave][index].dram_us;
      all_hit *= 1 - bytes[wave][index].from_dram;
    }
    if (loads)
      memory.latency_us =
          launch.efficiency.round_trips * (all_hit * l2.latency_ns + (1 - all_hit) * hardware.dram.latency_ns) / 1e3;
  }
  return cost;
}

/// Tells each load in a pipeline what else the block has in flight, and how long its slot is in use.
void add_pipeline_costs(const PricedLaunch& launch, std::vector<ActionCost>& costs) {
  std::array<ActionCost*, max_buffers> loads{};
  std::array<Cycles, max_buffers> taken_at{};
  double in_flight = 0;
  std::array<double, 2> dram_us{};
  Cycles now = 0;
  auto next = costs.begin();
  for (const PricedRole& role : launch.roles) {
    for (const PricedAction& action : role.actions) {
      ActionCost& cost = *next++;
      if (action.phase != Phase::loop) continue;
      if (action.kind == PricedAction::Kind::load && action.fills != no_buffer) {
        loads[action.fills] = &cost;
        in_flight += launch.stages[action.fills];
        for (std::size_t wave = 0; wave < dram_us.size(); ++wave)
          dram_us[wave] += launch.stages[action.fills] * cost.memory[wave].dram_us;
      }
      if (action.takes != no_buffer) taken_at[action.takes] = now;
      now += cost.on_sm.duration;
      if (const int freed = action.freed_buffer(); freed != no_buffer && loads[freed] != nullptr)
        loads[freed]->slot_held = now - taken_at[freed];
    }
  }
  for (ActionCost* load : loads) {
    if (load == nullptr) continue;
    load->loads_in_flight = in_flight;
    load->queue_softness = launch.efficiency.queue_softness;
    load->link_queueing = launch.efficiency.link_queueing;
    for (std::size_t wave = 0; wave < dram_us.size(); ++wave) load->memory[wave].in_flight_dram_us = dram_us[wave];
  }
}

/// A block that spends part of each step waiting for its loads is in the others' way that much less often.
void thin_out_collisions(const PricedLaunch& launch, const Hardware& hardware, std::vector<ActionCost>& costs) {
  Cycles at_work = 0;
  Cycles slot_period = 0;
  auto next = costs.begin();
  for (const PricedRole& role : launch.roles) {
    for (const PricedAction& action : role.actions) {
      const ActionCost& cost = *next++;
      if (action.phase == Phase::loop && action.kind == PricedAction::Kind::work) at_work += cost.on_sm.duration;
      if (cost.loads_in_flight == 0) continue;
      // DRAM's latency stands for any, or a warm L2 would make the blocks collide more, and so cost time.
      const Cycles latency = cost.on_sm.latency +
                             launch.efficiency.round_trips * hardware.dram.latency_ns / 1e3 * hardware.clock.boost_mhz;
      slot_period =
          std::max(slot_period, (cost.on_sm.duration + latency + cost.slot_held) / launch.stages[action.fills]);
    }
  }
  if (slot_period <= at_work) return;
  for (ActionCost& cost : costs) cost.collision *= at_work / slot_period;
}

}  // namespace

Demand ActionCost::demand(const Situation& situation) const {
  const Memory& beyond = memory[static_cast<std::size_t>(situation.wave)];
  const double cycles_per_chip_us = situation.clock_mhz * situation.sharers;
  Demand result = on_sm;
  result.duration += (situation.blocks * copies - 1) * collision;
  if (beyond.l2_read_us > 0) {
    result.duration =
        in_series(on_sm.duration * (1 + contention_per_sm * situation.sharers), beyond.l2_read_us * cycles_per_chip_us);
    result.busy[Resource::load_link] = result.duration;
  }
  result.busy[Resource::l2_write] = beyond.l2_write_us * cycles_per_chip_us;
  result.busy[Resource::dram] = beyond.dram_us * cycles_per_chip_us;
  result.latency += beyond.latency_us * situation.clock_mhz;
  if (loads_in_flight > 0) {
    // Little's law with a soft knee: a slot's round trip is the unloaded one while little is in flight, and the time
    // to serve all that is in flight when much is.
    const Cycles unloaded = result.duration + result.latency + slot_held;
    const Cycles in_dram = situation.blocks * beyond.in_flight_dram_us * cycles_per_chip_us;
    const Cycles on_link = link_queueing * (situation.blocks * loads_in_flight - 1) * result.duration;
    const Cycles served = in_series(in_dram, on_link);
    const Cycles sharp = std::max(unloaded, served);
    result.queueing = sharp - unloaded + queue_softness * (std::sqrt(unloaded * unloaded + served * served) - sharp);
  }
  return result;
}

double matrix_flops_per_clock(DType math, MatrixPath path, const Hardware& hardware) {
  if (path != MatrixPath::fma) return hardware.tensor.flops_per_clock[math];
  return math == DType::fp64 ? hardware.sm.fp64_flops_per_clock : hardware.sm.fp32_flops_per_clock;
}

double matrix_flops_per_clock(const PricedLaunch& launch, const Hardware& hardware) {
  return matrix_flops_per_clock(launch.math, launch.path, hardware) *
         (launch.sparse ? hardware.tensor.sparsity_speedup : 1);
}

CostedLaunch cost_launch(const PricedLaunch& launch, Placement placement, const L2Traffic& traffic,
                         const Hardware& hardware) {
  CostedLaunch costed{launch, std::move(placement), traffic, {}, hardware.launch.floor_us + launch.startup_us};
  if (launch.paced) costed.block_us = hardware.launch.block_ns / 1e3;
  const ByteCosts bytes = byte_costs(launch, traffic, hardware);
  std::size_t actions = 0;
  for (const PricedRole& role : launch.roles) actions += role.actions.size();
  costed.costs.reserve(actions);
  for (const PricedRole& role : launch.roles) {
    for (const PricedAction& action : role.actions) {
      costed.costs.push_back(action.kind == PricedAction::Kind::work ? work_cost(action.work, role, launch, hardware)
                                                                     : transfer_cost(action, launch, bytes, hardware));
    }
  }
  add_pipeline_costs(launch, costed.costs);
  thin_out_collisions(launch, hardware, costed.costs);
  return costed;
}

LaunchTotals totals(const CostedLaunch& costed) {
  const Placement& placement = costed.placement;
  LaunchTotals sum;
  auto cost = costed.costs.begin();
  for (const PricedRole& role : costed.launch.roles) {
    for (const PricedAction& action : role.actions) {
      const double runs = runs_per_tile(role, action, placement.pattern) * placement.tiles;
      sum.work.matrix_flops += runs * action.work.matrix_flops;
      sum.work.fma_ops += runs * action.work.fma_ops;
      sum.work.special_ops += runs * action.work.special_ops;
      sum.work.shared_bytes += runs * (action.work.shared_bytes + action.work.filled_bytes);
      sum.matrix_cycles += runs * (cost++)->matrix_cycles;
    }
  }
  for (std::size_t index = 0; index < costed.launch.operands.size(); ++index) {
    const PricedOperand& operand = costed.launch.operands[index];
    if (!operand.written) sum.l2_to_sm += placement.bytes_per_tile[index] * placement.tiles / operand.multicast;
  }
  return sum;
}

}  // namespace tilecast
