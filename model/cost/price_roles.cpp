#include "model/cost/price_roles.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "model/cost/costs.hpp"
#include "model/cost/instructions.hpp"
#include "model/cost/neighbours.hpp"
#include "model/cost/track.hpp"
#include "model/hardware/mechanisms.hpp"
#include "model/plan/occupancy.hpp"
#include "model/plan/steps.hpp"

namespace tilecast {
namespace {

constexpr int most_drifting_groups = 4;   // hand-set
constexpr int most_streams_on_an_sm = 8;  // hand-set: beyond that, the blocks themselves keep the units busy
constexpr int instruction_bytes = 16;

/// An action without nested ones, with the loops around it multiplied out.
struct Statement {
  const Action* action = nullptr;
  int role = 0;
  Phase phase = Phase::loop;
  double repeats = 1;
  std::size_t first_load = 0;  ///< among the transfers; its stores follow its loads
};

/// The engines' roles for one role of a plan.
struct Tracks {
  Track loader;
  Track warps;
  Track epilogue;  ///< of the other group of a ping-pong
  Track storer;
};

/// A warp waits if any of its rows misses L1. Rows that start at different places in their sectors miss in different
/// runs of a loop.
double sector_phases(const RowPattern& request) {
  if (request.is_contiguous()) return 1;
  const auto starts = static_cast<std::uint64_t>(request.pitch_bytes | sector_bytes);
  return std::min<double>(sector_bytes >> std::countr_zero(starts), request.rows);
}

/// What an action's loads, stores and buffers ask of its warps.
struct AccessDuties {
  AccessWork accesses;
  Cycles box_cycles = 0;  ///< to ask TMA for its boxes
  Cycles waits = 0;       ///< on the barrier of a slot that is full already
};

WorkPrice part_of(WorkPrice work, double share) {
  for (Cycles& cycles : work.cost.busy) cycles *= share;
  work.cost.duration *= share;
  work.cost.matrix_cycles *= share;
  return {work.cost, work.amounts.times(share), work.issuing, work.on_units * share, work.exposed};
}

class RolePricer {
 public:
  RolePricer(const Plan& plan, const Launch& launch, const Hardware& hardware, std::vector<ArrayHistory>& history,
             PricedLaunch& priced)
      : plan_(plan), launch_(launch), hardware_(hardware), history_(history), priced_(priced) {}

  LaunchWeight run();

 private:
  void list(const std::vector<Action>& actions, int role, Phase phase, const Ranges& ranges, double repeats, int depth);
  int array_named(const std::string& name) const {
    return static_cast<int>(std::ranges::find(plan_.arrays, name, &Array::name) - plan_.arrays.begin());
  }
  int buffer_named(const std::string& name) const;
  std::span<const Transfer> loads_of(const Statement& statement) const {
    return {transfers_.data() + statement.first_load, statement.action->loads.size()};
  }
  std::span<const Transfer> stores_of(const Statement& statement) const {
    return {transfers_.data() + statement.first_load + statement.action->loads.size(), statement.action->stores.size()};
  }
  int drifting_groups(int role) const;
  bool is_freed_elsewhere(const Statement& taking) const;
  std::pair<PricedAction, SmCost> transfer_action(std::span<const Transfer> transfers, Phase phase, double share) const;
  AccessDuties access_duties(const Statement& statement, double share) const;
  Cycles producer_waits(const Statement& filling) const;
  bool refills_itself(const Statement& statement, int buffer) const;
  void free_slots(const Statement& statement, bool stores_from_slot, Track& track) const;
  void add_statement(const Statement& statement, int groups, Tracks& tracks);
  void order_loads(int role, Track& loader) const;
  void add_role(int role);
  Residency residency() const;

  const Plan& plan_;
  const Launch& launch_;
  const Hardware& hardware_;
  std::vector<ArrayHistory>& history_;
  PricedLaunch& priced_;
  std::vector<Statement> statements_;
  std::vector<Transfer> transfers_;
  std::array<const Statement*, max_buffers> filler_{};
  std::array<int, max_buffers> takers_{};
  std::vector<Track> storers_;
  double mean_steps_ = 1;
  double blocks_ = 1;
  bool has_loop_ = false;
  bool uses_tma_ = false;
  bool has_matrix_ = false;
  bool has_barrier_ = false;
  Cycles start_cycles_ = 0;
  double code_instructions_ = 0;
  double straight_instructions_ = 0;  // of those, arithmetic that no loop repeats
  LaunchWeight weight_;
};

void RolePricer::list(const std::vector<Action>& actions, int role, Phase phase, const Ranges& ranges, double repeats,
                      int depth) {
  for (const Action& action : actions) {
    if (action.repeat == 0) continue;
    Ranges inner = ranges;
    const bool counts = (action.repeat != 1 || !action.actions.empty()) && Affine::i + depth < Affine::variables;
    if (counts) inner.counts[Affine::i + depth] = std::max(action.repeat, 1.0);
    if (!action.actions.empty()) {
      list(action.actions, role, phase, inner, repeats * action.repeat, depth + 1);
      continue;
    }
    has_barrier_ = has_barrier_ || action.work.barriers > 0;
    has_matrix_ = has_matrix_ || action.work.matrix;
    statements_.push_back({&action, role, has_loop_ ? phase : Phase::loop, repeats * action.repeat, transfers_.size()});
    for (const auto* accesses : {&action.loads, &action.stores}) {
      for (const Access& access : *accesses) {
        const int index = array_named(access.array);
        const Array* array = &plan_.arrays[index];
        transfers_.push_back({.access = &access,
                              .action = &action,
                              .array = index,
                              .memory = array->view_of.empty() ? index : array_named(array->view_of),
                              .stores = accesses == &action.stores,
                              .repeats = repeats * action.repeat,
                              .passes = phase == Phase::loop ? mean_steps_ : 1,
                              .ranges = inner,
                              .reach = reach_of(access, *array, inner),
                              .requests = requests_of(access, *array, facts(history_[index].type).bits)});
        uses_tma_ = uses_tma_ || access.instruction == AccessInstruction::tma;
      }
    }
  }
}

int RolePricer::buffer_named(const std::string& name) const {
  if (name.empty()) return no_buffer;
  return static_cast<int>(std::ranges::find(launch_.buffers, name, &Buffer::name) - launch_.buffers.begin());
}

/// Where no barrier holds the warps of a loop together, their loads and their work overlap as those of small blocks do.
int RolePricer::drifting_groups(int role) const {
  const Role& warps = launch_.roles[role];
  bool drifts = false;
  for (const Statement& statement : statements_) {
    if (statement.role != role) continue;
    const Action& action = *statement.action;
    const bool loops = statement.repeats > 1 || (statement.phase == Phase::loop && (mean_steps_ > 1 || has_matrix_));
    if (!action.takes.empty() || !action.fills.empty() || (loops && action.work.barriers > 0)) return 1;
    drifts = drifts || !action.loads.empty();
  }
  if (!drifts || warps.ping_pong) return 1;
  return std::clamp(std::min(static_cast<int>(most_streams_on_an_sm / blocks_) / warps.copies, warps.warps), 1,
                    most_drifting_groups);
}

bool RolePricer::is_freed_elsewhere(const Statement& taking) const {
  return std::ranges::any_of(statements_, [&](const Statement& other) {
    return other.role == taking.role && std::ranges::count(other.action->frees, taking.action->takes) > 0;
  });
}

std::pair<PricedAction, SmCost> RolePricer::transfer_action(std::span<const Transfer> transfers, Phase phase,
                                                            double share) const {
  const Mechanisms& costs = *hardware_.mechanisms;
  const bool stores = transfers.front().stores;
  PricedAction action{.kind = stores ? PricedAction::Kind::store : PricedAction::Kind::load, .phase = phase};
  SmCost cost;
  double beyond_l1 = 0;
  for (const Transfer& transfer : transfers) {
    for (int operand = 0; operand < max_operands; ++operand) action.bytes[operand] += share * transfer.bytes[operand];
    cost.duration += share * transfer.link_cycles;
    if (stores) continue;
    const AccessInstruction instruction = transfer.access->instruction;
    const double each_row =
        std::min((transfer.beyond_l1 + transfer.in_flight_for_others) * std::max(transfer.access->passes, 1.0), 1.0);
    const double misses = each_row * transfer.reach.busy_repeats;
    const double waits =
        (1 - std::pow(1 - each_row, sector_phases(transfer.requests.one))) * transfer.reach.busy_repeats;
    const Cycles l2_latency = hardware_.l2.latency_ns / 1e3 * hardware_.clock.boost_mhz;
    // Rounds that share a line wait for it once.
    const RowPattern& box = transfer.requests.box;
    const bool shares_lines = transfer.repeats > 1 && box.is_contiguous();
    beyond_l1 = std::max(beyond_l1,
                         misses * (shares_lines ? std::clamp(box.bytes() / line_bytes, 1 / transfer.repeats, 1.0) : 1));
    if (instruction != AccessInstruction::plain) continue;
    const Cycles latency =
        std::lerp(costs.l1_hit_cost * hardware_.l1.latency_cycles, costs.plain_latency_cycles, waits) +
        (waits - misses) * l2_latency;
    cost.latency = std::max(cost.latency, latency * transfer.repeats * transfer.reach.busy_repeats);
  }
  cost.round_trips = transfers.front().repeats * beyond_l1;
  cost.busy[stores ? Resource::store_link : Resource::load_link] = cost.duration;
  return {action, cost};
}

AccessDuties RolePricer::access_duties(const Statement& statement, double share) const {
  const Action& action = *statement.action;
  const Role& role = launch_.roles[statement.role];
  AccessWork accesses;
  Cycles box_cycles = 0;
  for (const auto& transfers : {loads_of(statement), stores_of(statement)}) {
    for (const Transfer& transfer : transfers) {
      const double issued = transfer.requests.issued * transfer.repeats;
      if (transfer.access->instruction == AccessInstruction::tma) {
        box_cycles += issued * hardware_.shared.bulk_box_cycles *
                      (transfer.stores ? 1.0 / (role.warps * role.copies) : hardware_.mechanisms->box_share);
        accesses.filled_wavefronts += action.fills.empty() || transfer.stores ? share * transfer.wavefronts : 0;
      } else {
        accesses.instructions += share * issued;
        accesses.wavefronts += share * transfer.wavefronts;
        if (transfer.access->instruction != AccessInstruction::cp_async)
          accesses.l1_wavefronts += share * transfer.wavefronts;
      }
    }
  }
  Cycles waits = 0;
  if (const int takes = buffer_named(action.takes); takes != no_buffer) {
    for (const Transfer& transfer : loads_of(*filler_[takes])) {
      if (transfer.access->instruction == AccessInstruction::tma)
        accesses.filled_wavefronts += transfer.wavefronts / takers_[takes];
    }
    if (filler_[takes]->role != statement.role || uses_tma_) waits = hardware_.sm.mbarrier_cycles;
  }
  if (box_cycles > 0 && action.takes.empty() && !action.fills.empty() && !action.loads.empty())
    waits += producer_waits(statement);
  if (priced_.cluster_blocks > 1 && waits > 0) waits += hardware_.mechanisms->remote_arrive_cycles;
  return {accesses, box_cycles, waits};
}

/// A producer looks for a free slot, and shares its partition's uniform pipe with some of the warps that it feeds.
Cycles RolePricer::producer_waits(const Statement& filling) const {
  const Mechanisms& costs = *hardware_.mechanisms;
  double control = 0;
  for (const Statement& other : statements_) {
    const Role& role = launch_.roles[other.role];
    if (other.role != filling.role && other.action->takes == filling.action->fills)
      control += other.action->work.control * role.warps * role.copies;
  }
  return costs.free_slot_share * hardware_.sm.mbarrier_cycles +
         costs.producer_company * control / hardware_.sm.partitions;
}

/// A role that takes what it loads itself refills a slot where it asks for the next load.
bool RolePricer::refills_itself(const Statement& statement, int buffer) const {
  return filler_[buffer]->role == statement.role && filler_[buffer]->phase == Phase::loop;
}

/// Those that the statement, or one before it, has taken, and that are done with here.
void RolePricer::free_slots(const Statement& statement, bool stores_from_slot, Track& track) const {
  const Action& action = *statement.action;
  const Phase phase = statement.phase;
  const bool ends_loop =
      phase == Phase::loop &&
      (&statement == &statements_.back() || (&statement)[1].role != statement.role || (&statement)[1].phase != phase);
  for (const Statement& taking : std::span(statements_.data(), &statement + 1)) {
    if (taking.role != statement.role || taking.action->takes.empty()) continue;
    const int buffer = buffer_named(taking.action->takes);
    const bool here = refills_itself(statement, buffer)
                          ? (filler_[buffer] >= &taking ? filler_[buffer] == &statement : ends_loop)
                      : is_freed_elsewhere(taking) ? std::ranges::count(action.frees, taking.action->takes) > 0
                                                   : &taking == &statement;
    if (here && !(stores_from_slot && action.frees.front() == taking.action->takes)) track.free_slot(buffer, phase);
  }
}

void RolePricer::add_statement(const Statement& statement, int groups, Tracks& tracks) {
  const Mechanisms& costs = *hardware_.mechanisms;
  const Action& action = *statement.action;
  const Role& role = launch_.roles[statement.role];
  const Phase phase = statement.phase;
  Track& track = role.ping_pong && phase == Phase::epilogue ? tracks.epilogue : tracks.warps;
  const int takes = buffer_named(action.takes);
  const int fills = buffer_named(action.fills);
  const auto loads = loads_of(statement);
  const auto stores = stores_of(statement);
  const double share = 1.0 / groups / role.copies;  // the copies of a role share its boxes

  const auto [accesses, box_cycles, waits] = access_duties(statement, share);
  const Crew crew{1.0 * role.warps / groups, role.warps, statement.repeats, has_matrix_};
  WorkPrice work = price_work(action.work, accesses, crew, priced_, hardware_);
  // While asynchronous instructions are under way, their warps are free to wait and to issue.
  const bool pipelined = action.work.matrix && priced_.path == MatrixPath::async_mma && action.work.matrix->waits == 0;
  work.issuing += waits + box_cycles;
  work.cost.duration = pipelined ? std::max(work.cost.duration, work.issuing) : work.cost.duration + waits + box_cycles;
  // Such warps free the slot of the step before, or refill it, once they have issued this step.
  std::optional<WorkPrice> rest;
  const bool hands_back = takes != no_buffer && !is_freed_elsewhere(statement);
  const bool refills = fills != no_buffer && !loads.empty();
  if (pipelined && phase == Phase::loop && (hands_back || refills)) {
    if (hands_back && filler_[takes]->role != statement.role)
      priced_.stages[takes] = std::max(launch_.buffers[takes].slots - 1, 1);
    const double early = std::min(costs.late_release + work.issuing / work.cost.duration, 1.0);
    rest = part_of(work, 1 - early);
    work = part_of(work, early);
  } else if (refills && phase == Phase::loop) {
    // Copies that are spread over the work have mostly passed the link when it ends.
    Cycles link = 0;
    for (const Transfer& transfer : loads) link += transfer.link_cycles;
    const double late = std::min(costs.copy_lead * link / work.cost.duration + costs.least_copy_lead, 1.0);
    rest = part_of(work, late);
    work = part_of(work, 1 - late);
  }
  code_instructions_ += issued_instructions(action.work) + accesses.instructions / crew.warps / statement.repeats;
  if (!has_loop_ && statement.repeats <= 1 && loads.empty() && stores.empty())
    straight_instructions_ += issued_instructions(action.work);
  const double runs = role.copies * groups * (phase == Phase::loop ? mean_steps_ : 1) * priced_.grid.tiles();
  weight_.flops += runs * (priced_.path == MatrixPath::fma && !action.work.matrix
                               ? crew.warps * crew.repeats * warp_threads * (action.work.fma + action.work.fp64)
                               : work.amounts.matrix_flops + (rest ? rest->amounts.matrix_flops : 0));

  PricedAction priced{.phase = phase, .work = work.amounts, .takes = takes, .holds = takes != no_buffer};
  const bool blocking_stores = !stores.empty() && (fills == no_buffer || role.copies > 1);
  // The copy engine stores from a slot, and frees it when it is done. The warps do not wait for that.
  const bool stores_from_slot =
      blocking_stores && action.frees.size() == 1 && !refills_itself(statement, buffer_named(action.frees.front())) &&
      std::ranges::all_of(action.stores,
                          [](const Access& store) { return store.instruction == AccessInstruction::tma; });
  if (blocking_stores && !stores_from_slot && loads.empty() && takes == no_buffer) {
    auto [store, cost] = transfer_action(stores, phase, share);
    store.work = work.amounts;
    work.cost.busy[Resource::store_link] = cost.duration;
    const auto [shorter, longer] = std::minmax({work.cost.duration, cost.duration});
    work.cost.duration = longer + (shorter > 0 ? costs.store_hold * work.exposed * shorter * shorter / longer : 0);
    track.add(store, work.cost, work.on_units);
  } else {
    if (loads.empty() && !blocking_stores) priced.fills = fills;
    track.add(priced, work.cost, work.on_units);
    if (!loads.empty()) {
      auto [load, cost] = transfer_action(loads, phase, fills == no_buffer ? share : 1);
      load.fills = fills;
      cost.rounds = statement.repeats;
      cost.round_work = std::ranges::max(work.cost.busy);
      if (fills != no_buffer && takers_[fills] > 0) cost.latency += box_cycles;
      (fills == no_buffer ? track : tracks.loader).add(load, cost);
    }
    if (!stores.empty()) {
      auto [store, cost] = transfer_action(stores, phase, blocking_stores ? share : 1);
      if (!blocking_stores) store.takes = fills;
      if (stores_from_slot) store.frees = buffer_named(action.frees.front());
      (blocking_stores ? track : tracks.storer).add(store, cost);
    }
  }

  free_slots(statement, stores_from_slot, track);
  if (rest) track.add({.phase = phase, .work = rest->amounts}, rest->cost, rest->on_units);
}

/// A role that asks for a slot after it has taken it does so for the next step, and so before that step's other loads.
void RolePricer::order_loads(int role, Track& loader) const {
  std::vector<PricedAction>& loads = loader.role.actions;
  const auto is_ahead = [&](const PricedAction& load) {
    return std::ranges::any_of(statements_.data(), filler_[load.fills] + 1, [&](const Statement& other) {
      return other.role == role && buffer_named(other.action->takes) == load.fills;
    });
  };
  for (std::size_t later = 1; later < loads.size(); ++later) {
    for (std::size_t at = later; at > 0 && loads[at - 1].phase == Phase::loop && loads[at].phase == Phase::loop; --at) {
      if (!is_ahead(loads[at]) || is_ahead(loads[at - 1])) break;
      std::swap(loads[at], loads[at - 1]);
      std::swap(loader.costs[at], loader.costs[at - 1]);
    }
  }
}

Residency RolePricer::residency() const {
  Residency found{blocks_, mean_steps_, has_barrier_};
  for (std::size_t buffer = 0; buffer < launch_.buffers.size(); ++buffer)
    found.load_slots[buffer] = filler_[buffer]->action->loads.empty() ? 0 : priced_.stages[buffer];
  return found;
}

void RolePricer::add_role(int index) {
  const Role& role = launch_.roles[index];
  const int groups = drifting_groups(index);
  Tracks tracks;
  tracks.warps.role = {.warps = std::max(role.warps / groups, 1), .copies = role.copies * groups};
  tracks.epilogue.role.warps = role.warps;
  Cycles before_loads = 0;
  for (const Statement& statement : statements_) {
    if (statement.role != index) continue;
    const bool first_load = tracks.loader.empty();
    add_statement(statement, groups, tracks);
    if (first_load && statement.phase == Phase::prologue) before_loads += tracks.warps.costs.back().duration;
  }
  if (role.ping_pong && !tracks.epilogue.empty() && !tracks.warps.empty()) {
    const auto accumulators = static_cast<int>(launch_.buffers.size());
    priced_.stages[accumulators] = 2;
    tracks.warps.add({.phase = Phase::epilogue, .fills = accumulators});
    Track& other = tracks.epilogue;
    spread_epilogue(mean_steps_, hardware_, other, tracks.warps);
    other.open_with_work(Phase::epilogue);
    other.role.actions.front().takes = accumulators;
    other.role.actions.front().holds = true;
    other.free_slot(accumulators, Phase::epilogue);
  }

  order_loads(index, tracks.loader);

  // A role that only asks for loads is its loader. Its work shows only where it is slower than the link.
  const bool only_loads = !tracks.loader.empty() && tracks.warps.role.copies == 1 &&
                          std::ranges::all_of(tracks.warps.role.actions, [](const PricedAction& action) {
                            return action.kind != PricedAction::Kind::store && action.takes == no_buffer &&
                                   action.fills == no_buffer && action.work.matrix_flops == 0;
                          });
  if (only_loads) {
    const bool only_works =
        std::ranges::count(tracks.warps.role.actions, PricedAction::Kind::load, &PricedAction::kind) == 0;
    if (uses_tma_ && only_works) {
      tracks.loader.keep_pace_with(tracks.warps);
    } else {
      tracks.loader.take_in(tracks.warps);
      before_loads = 0;
    }
    tracks.warps = {};
  }
  const Cycles start = priced_.persistent ? 0 : start_cycles_;
  const Phase first = has_loop_ ? Phase::prologue : Phase::loop;
  if (!tracks.loader.empty()) tracks.loader.delay(first, start + (priced_.persistent && only_loads ? 0 : before_loads));
  if (priced_.persistent && only_loads) start_cycles_ += before_loads;
  if (!tracks.warps.empty()) {
    tracks.warps.delay(first, start);
    add_collisions(residency(), priced_.path, hardware_, tracks.warps);
    share_issue_slots(residency(), priced_.path, tracks.warps);
  }
  if (!tracks.storer.empty()) storers_.push_back(std::move(tracks.storer));
  for (Track* track : {&tracks.loader, &tracks.warps, &tracks.epilogue}) {
    if (track->empty()) continue;
    priced_.roles.push_back(std::move(track->role));
    priced_.sm_costs.insert(priced_.sm_costs.end(), track->costs.begin(), track->costs.end());
  }
}

LaunchWeight RolePricer::run() {
  const Mechanisms& costs = *hardware_.mechanisms;
  TileGrid& grid = priced_.grid;
  has_loop_ = std::ranges::any_of(launch_.roles, [](const Role& role) { return !role.loop.empty(); });
  if (!has_loop_) grid = {grid.extent, grid.raster_group};
  mean_steps_ = grid.range ? classify(grid).mean_steps : grid.steps;
  Ranges once;
  std::ranges::copy(grid.extent, once.counts.begin());
  Ranges looping{once.counts, mean_steps_, share_at_last_step(grid), grid.range_axes > 1};
  looping.counts[Affine::step] = grid.steps;
  statements_.reserve(8);
  transfers_.reserve(4);
  for (int role = 0; role < std::ssize(launch_.roles); ++role) {
    list(launch_.roles[role].prologue, role, Phase::prologue, once, 1, 0);
    list(launch_.roles[role].loop, role, Phase::loop, looping, 1, 0);
    list(launch_.roles[role].epilogue, role, Phase::epilogue, once, 1, 0);
  }
  for (const Statement& statement : statements_) {
    if (const int buffer = buffer_named(statement.action->fills); buffer != no_buffer) filler_[buffer] = &statement;
    if (const int buffer = buffer_named(statement.action->takes); buffer != no_buffer)
      takers_[buffer] += launch_.roles[statement.role].copies;
  }
  for (std::size_t buffer = 0; buffer < launch_.buffers.size(); ++buffer) {
    const bool waited_for = !filler_[buffer]->action->stores.empty() && launch_.roles[filler_[buffer]->role].copies > 1;
    priced_.stages[buffer] = waited_for ? 0 : launch_.buffers[buffer].slots;
  }

  const auto sms = static_cast<double>(usable_sms(priced_.cluster_blocks, hardware_));
  const double resident = std::min<double>(grid.tiles(), sms * occupancy(priced_.block, hardware_).blocks_per_sm);
  blocks_ = std::max(resident / sms, 1.0);
  price_transfers(transfers_, blocks_, resident, hardware_, history_, priced_);

  start_cycles_ = hardware_.launch.block_start_cycles + (uses_tma_ ? costs.tma_start_cycles : 0) +
                  (priced_.cluster_blocks > 1 ? costs.cluster_start_cycles : 0);
  for (int role = 0; role < std::ssize(launch_.roles); ++role) add_role(role);
  if (launch_.roles.size() > 1) add_waits_between_roles(priced_);
  for (Track& storer : storers_) {
    priced_.roles.push_back(std::move(storer.role));
    priced_.sm_costs.insert(priced_.sm_costs.end(), storer.costs.begin(), storer.costs.end());
  }

  // The launch's floor holds the start of its first blocks.
  const Cycles first_blocks = (priced_.persistent ? start_cycles_ : 0) - hardware_.launch.block_start_cycles;
  priced_.startup_us = first_blocks / hardware_.clock.boost_mhz;
  if (priced_.clears)
    priced_.startup_us += costs.memset_us + launch_.cleared_bytes / (1e3 * hardware_.dram.bandwidth_gb_s);
  constexpr double kib = instruction_bytes / 1024.0;
  priced_.startup_us += costs.code_fetch_us * code_instructions_ * kib +
                        costs.straight_code_us * std::max(straight_instructions_ * kib - costs.prefetched_kib, 0.0) +
                        costs.first_blocks_us * (blocks_ - 1);
  priced_.code_bytes = launch_.code_bytes ? *launch_.code_bytes : code_instructions_ * instruction_bytes;

  auto cost = priced_.sm_costs.begin();
  for (const PricedRole& role : priced_.roles) {
    for (const PricedAction& action : role.actions)
      weight_.cycles += (cost++)->duration * (action.phase == Phase::loop ? mean_steps_ : 1) * grid.tiles();
  }
  return weight_;
}

}  // namespace

LaunchWeight price_roles(const Plan& plan, const Launch& launch, const Hardware& hardware,
                         std::vector<ArrayHistory>& history, PricedLaunch& priced) {
  return RolePricer(plan, launch, hardware, history, priced).run();
}

}  // namespace tilecast
