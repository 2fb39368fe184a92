#include "sim/multiprocessor.hpp"

#include <algorithm>
#include <cmath>

namespace tilecast {

Multiprocessor::Multiprocessor(const CostedLaunch& costed, const Program& program, double clock_mhz,
                               const SimulatorOptions& options, SmGroup sms)
    : costed_(&costed),
      program_(&program),
      options_(&options),
      clock_mhz_(clock_mhz),
      sms_(sms),
      steady_state_(program) {}

Multiprocessor Multiprocessor::split(int count) {
  Multiprocessor others = *this;
  others.sms_ = {sms_.first + count, sms_.count - count};
  sms_.count = count;
  return others;
}

void Multiprocessor::start_block(const Ticket& ticket) {
  blocks_.emplace_back(*program_).give(ticket);
  find_next();
}

void Multiprocessor::give(const Ticket& ticket) {
  blocks_[next_].give(ticket);
  steady_state_.reset();
  find_next();
}

void Multiprocessor::refuse() {
  blocks_[next_].close();
  steady_state_.reset();
  find_next();
}

void Multiprocessor::share_bandwidth(double sharers) {
  if (sharers == sharers_ && resident_ == resident_when_shared_) return;
  sharers_ = sharers;
  resident_when_shared_ = resident_;
  for (const Wave wave : {Wave::first, Wave::later}) {
    std::vector<Demand>& demands = demands_[static_cast<std::size_t>(wave)];
    demands.clear();
    for (const ActionCost& cost : costed_->costs)
      demands.push_back(cost.demand({clock_mhz_, sharers, wave, 1.0 * resident_}));
  }
  steady_state_.reset();
}

const Block::Finished* Multiprocessor::run(Cycles until) {
  while (next_time() <= until && next_time() != never && !wants_tile()) {
    const std::size_t slot = next_;
    Block& block = blocks_[slot];
    const Cycles now = block.next_time();
    const Block::Progress progress = run_action(block);
    if (progress.finished_tile) {
      const Block::Finished& tile = block.last_finished();
      end_time_ = std::max(end_time_, tile.end);
      if (options_->observer)
        options_->observer(TileEvent{sms_, static_cast<int>(slot), tile.ticket.tile, tile.start, tile.end});
      steady_state_.reset();
      find_next();
      return &tile;
    }
    if (progress.stepped && slot == watched_ && options_->skip_ahead) {
      if (const Lap* lap = steady_state_.observe(blocks_, now, counters_)) skip(*lap, now, until);
    }
    find_next();
  }
  return nullptr;
}

Block::Progress Multiprocessor::run_action(Block& block) {
  const Cycles start = block.next_time();
  const Wave wave = block.next_wave();
  const Action& action = *program_->actions[block.next_action()];
  const Demand& demand = demands_[static_cast<std::size_t>(wave)][block.next_action()];

  Cycles end = start + demand.duration;
  Cycles chip_end = 0;
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    if (demand.busy[resource] == 0) continue;
    // After the first wave the SMs have drifted apart, and each can spend bandwidth that it left to the others before.
    const bool saved_up = resource >= sm_resource_count && wave == Wave::later;
    free_at_[resource] = std::max(free_at_[resource], saved_up ? 0 : start) + demand.busy[resource];
    counters_.busy[resource] += demand.busy[resource];
    Cycles& last = resource < sm_resource_count ? end : chip_end;
    last = std::max(last, free_at_[resource]);
  }
  // In a running pipeline the wait for the chip's bandwidth is part of the loaded latency.
  end = block.next_refills() ? std::max(end + demand.latency + demand.queueing, chip_end)
                             : std::max(end, chip_end) + demand.latency;
  if (action.kind == Action::Kind::work && end > working_until_) {
    counters_.working += end - std::max(start, working_until_);
    working_until_ = end;
  }
  if (options_->observer) {
    options_->observer(ActionEvent{sms_, static_cast<int>(next_), block.next_thread(), &action, start, end});
  }
  const bool asynchronous = action.kind == Action::Kind::load && action.fills != no_buffer;
  return block.run(asynchronous ? start : end, end);
}

void Multiprocessor::skip(const Lap& lap, Cycles now, Cycles until) {
  // A lap can outrun a link for a while by living off full buffers, but not for long.
  const auto on_sm = std::span(lap.added.busy).first(sm_resource_count);
  const Cycles lap_cycles = std::max(lap.cycles, *std::ranges::max_element(on_sm));
  double laps = std::min(std::floor((until - now) / lap_cycles), static_cast<double>(max_count));
  for (std::size_t index = 0; index < blocks_.size(); ++index) {
    if (blocks_[index].retired()) continue;
    if (lap.steps[index] <= 0) return;
    laps = std::min(laps, std::floor(static_cast<double>(blocks_[index].skippable_steps()) / lap.steps[index]));
  }
  if (laps < 1) return;

  const Cycles cycles = laps * lap_cycles;
  for (std::size_t index = 0; index < blocks_.size(); ++index) {
    if (!blocks_[index].retired()) blocks_[index].skip(static_cast<Count>(laps) * lap.steps[index], cycles);
  }
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    const bool saves_up = resource >= sm_resource_count && blocks_[watched_].next_wave() == Wave::later;
    free_at_[resource] += saves_up ? laps * lap.added.busy[resource] : cycles;
  }
  counters_.working += laps * lap.added.working;
  working_until_ += cycles;
  if (options_->observer) options_->observer(LoopSkipEvent{sms_, now, now + cycles});
}

void Multiprocessor::find_next() {
  next_ = 0;
  resident_ = 0;
  for (std::size_t index = blocks_.size(); index-- > 0;) {
    if (blocks_[index].next_time() == never) continue;
    if (resident_++ == 0 || blocks_[index].next_time() <= next_time()) next_ = index;
    watched_ = index;
  }
}

}  // namespace tilecast
