#include "model/cost/neighbours.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "model/hardware/mechanisms.hpp"
#include "model/plan/limits.hpp"

namespace tilecast {
namespace {

Cycles on_busiest_unit(const ByResource& busy) {
  return *std::max_element(busy.begin(), busy.begin() + static_cast<int>(Resource::load_link));
}

}  // namespace

void share_issue_slots(const Residency& residency, MatrixPath path, Track& track) {
  constexpr double slight_share = 0.5;  // hand-set
  if (residency.blocks * track.copies <= 1) return;
  const auto in_loop = [&](const SmCost& cost) {
    return track.actions[&cost - track.costs.data()].phase == Phase::loop;
  };
  auto main =
      std::ranges::find_if(track.costs, [&](const SmCost& cost) { return in_loop(cost) && cost.matrix_cycles > 0; });
  const bool multiplies = main != track.costs.end();
  if (!multiplies)
    main = std::ranges::max_element(track.costs, {},
                                    [&](const SmCost& cost) { return in_loop(cost) ? cost.busy[Resource::fma] : 0; });
  if (!in_loop(*main)) return;
  const bool beside_fmas = multiplies && path == MatrixPath::fma;
  const Cycles slightest = slight_share * on_busiest_unit(main->busy);
  for (SmCost& cost : track.costs) {
    const bool slight = in_loop(cost) && std::ranges::max(cost.busy) < slightest;
    if (cost.matrix_cycles > 0 || (!slight && !beside_fmas)) continue;
    for (const Resource unit : {Resource::matrix, Resource::fma, Resource::shared})
      main->busy[unit] += std::exchange(cost.busy[unit], 0) / (in_loop(cost) ? 1 : residency.mean_steps);
  }
}

void spread_epilogue(double mean_steps, const Hardware& hardware, Track& epilogue, Track& loop) {
  SmCost& main = *std::ranges::max_element(loop.costs, {}, &SmCost::matrix_cycles);
  for (SmCost& cost : epilogue.costs) {
    for (const Resource unit : {Resource::matrix, Resource::fma, Resource::special, Resource::shared})
      main.busy[unit] += hardware.mechanisms->epilogue_interference * std::exchange(cost.busy[unit], 0) / mean_steps;
  }
}

void add_collisions(const Residency& residency, MatrixPath path, const Hardware& hardware, Track& track) {
  const double groups = residency.blocks * track.copies;
  if (groups <= 1) return;
  const Cycles memory_latency = hardware.dram.latency_ns / 1e3 * hardware.clock.boost_mhz;
  const Mechanisms& costs = *hardware.mechanisms;
  const auto runs_of = [&](std::size_t index) {
    return track.actions[index].phase == Phase::loop ? residency.mean_steps : 1;
  };
  ByResource busy{};
  Cycles lone = 0;
  for (std::size_t index = 0; index < track.costs.size(); ++index) {
    const SmCost& cost = track.costs[index];
    const double runs = runs_of(index);
    for (std::size_t resource = 0; resource < sm_resource_count; ++resource)
      busy[resource] += runs * cost.busy[resource];
    lone += runs * (cost.duration + cost.latency + cost.round_trips * memory_latency);
  }
  for (const PricedAction& action : track.actions) {
    if (action.takes == no_buffer || action.phase != Phase::loop) continue;
    if (const double slots = residency.load_slots[action.takes]; slots > 0)
      lone = std::max(lone, (lone + residency.mean_steps * memory_latency) / slots) + memory_latency;
  }
  // Warps go to the partitions in turn, so small blocks meet there only once each partition has one.
  const double spread = std::min(1.0 * track.warps / hardware.sm.partitions, 1.0);
  const double meeting = std::max(groups * spread - 1, 0.0) / ((groups - 1) * spread * spread);
  const double exposed = path == MatrixPath::async_mma
                             ? costs.async_collisions * std::pow(std::max(groups - 1, 1.0), costs.async_crowding)
                             : 1;
  const double on_fma_pipe = path == MatrixPath::fma ? 1 : costs.fma_collisions;
  const double on_shared = costs.shared_collisions * (path == MatrixPath::async_mma ? costs.async_collisions : 1);
  const double longest = residency.meets ? costs.longest_collision : costs.drifting_collision;
  Cycles waits = 0;
  for (std::size_t index = 0; index < track.costs.size(); ++index) {
    SmCost& cost = track.costs[index];
    if (track.on_units[index] == 0) continue;
    const auto wait_for = [&](Resource unit) { return costs.collisions * cost.busy[unit] * busy[unit] / lone; };
    cost.collision =
        std::min(meeting * std::max(exposed * wait_for(Resource::matrix), on_fma_pipe * wait_for(Resource::fma)) +
                     on_shared * wait_for(Resource::shared),
                 longest * on_busiest_unit(cost.busy));
    waits += (groups - 1) * cost.collision * runs_of(index);
  }
  if (waits == 0) return;

  // However long the waits, a unit that many blocks keep busy serves them at nearly its full rate.
  const double knee = path == MatrixPath::async_mma ? costs.async_knee
                      : path == MatrixPath::mma     ? costs.mma_knee
                                                    : costs.saturation_knee;
  const std::array pipes{busy[Resource::matrix], busy[Resource::fma], busy[Resource::special]};
  const Cycles full = on_busiest_unit(busy) +
                      costs.other_pipes_share * (std::reduce(pipes.begin(), pipes.end()) - std::ranges::max(pipes));
  const Cycles most = lone * (std::pow(1 + std::pow(groups * full / lone, knee), 1 / knee) - 1);
  for (SmCost& cost : track.costs) cost.collision *= std::min(most / waits, 1.0);
}

void add_waits_between_roles(PricedLaunch& launch) {
  struct Step {
    Cycles on_shared = 0;
    Cycles duration = 0;
  };
  SmallVector<Step, plan_limits::roles> steps;
  Cycles by_all = 0;
  auto cost = launch.sm_costs.begin();
  for (const PricedRole& role : launch.roles) {
    Step& step = steps.emplace_back();
    for (const PricedAction& action : role.actions) {
      const SmCost& own = *cost++;
      if (action.phase != Phase::loop) continue;
      step.on_shared += role.copies * own.busy[Resource::shared];
      step.duration += own.duration;
    }
    by_all += step.on_shared;
  }
  cost = launch.sm_costs.begin();
  const Step* step = steps.begin();
  for (const PricedRole& role : launch.roles) {
    const auto [on_shared, duration] = *step++;
    const Cycles by_others = by_all - on_shared;
    for (const PricedAction& action : role.actions) {
      SmCost& own = *cost++;
      if (action.phase == Phase::loop && 2 * by_others < by_all && own.busy[Resource::shared] > 0)
        own.duration += std::min(by_others / duration, 1.0) * by_others / 2;
    }
  }
}

}  // namespace tilecast
