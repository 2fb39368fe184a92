#include "sim/multiprocessor.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.hpp"

namespace tilecast {

double action_us(const CostedLaunch& costed) {
  int threads = 0;
  for (const PricedRole& role : costed.launch.roles) threads += role.copies;
  const Count blocks = ceil_div(costed.placement.first_wave_tiles(), costed.placement.sms);
  return 0.022 + 0.0015 * (blocks + threads);
}

Multiprocessor::Multiprocessor(const BlockProgram& program, const SimulatorOptions& options, SmGroup sms)
    : program_(&program), options_(&options), sms_(sms), steady_state_(program) {}

Multiprocessor Multiprocessor::split(int count) {
  Multiprocessor others = *this;
  others.sms_ = {sms_.first + count, sms_.count - count};
  sms_.count = count;
  return others;
}

void Multiprocessor::start_block(const Ticket& ticket) {
  blocks_.emplace_back(*program_).give(ticket);
  take_stock();
}

void Multiprocessor::give(const Ticket& ticket) {
  blocks_[next_].give(ticket);
  take_stock();
}

void Multiprocessor::refuse() {
  blocks_[next_].close();
  take_stock();
}

void Multiprocessor::set_prices(const Prices& prices) {
  if (std::exchange(prices_, &prices) != &prices) steady_state_.reset();
}

const Block::Finished* Multiprocessor::run(Cycles until, Count& actions_left) {
  for (;;) {
    const std::size_t slot = next_;
    Block& block = blocks_[slot];
    const Cycles now = block.next_time();
    if (now > until || now == never || block.wants_tile()) return nullptr;
    if (--actions_left < 0)
      throw InputError("this kernel's loops do not settle, so they are too long to simulate; use --engine model");
    const Block::Progress progress = run_action(block);
    if (progress == Block::Progress::finished_tile) {
      const Block::Finished& tile = block.last_finished();
      end_time_ = std::max(end_time_, tile.end);
      if (options_->observer)
        options_->observer(TileEvent{sms_, static_cast<int>(slot), tile.ticket.tile, tile.start, tile.end});
      take_stock();
      return &tile;
    }
    if (progress == Block::Progress::stepped && slot == watched_ && options_->skip_ahead) {
      if (const Lap* lap = steady_state_.observe(blocks_, now, queues_)) skip(*lap, now, until);
    }
    find_next();
  }
}

inline Block::Progress Multiprocessor::run_action(Block& block) {
  const Cycles start = block.next_time();
  const Wave wave = block.next_wave();
  const BlockProgram::Instruction& instruction = block.next_instruction();
  const Price& price = (*prices_)[static_cast<std::size_t>(wave)][instruction.index];

  Cycles end = start + price.duration;
  for (const auto& [resource, busy] : price.on_sm()) {
    queues_.free_at[resource] = std::max(queues_.free_at[resource], start) + busy;
    end = std::max(end, queues_.free_at[resource]);
  }
  // In a running pipeline the waits for the link and for the chip's bandwidth are part of the round trip.
  const bool refills = block.next_refills();
  if (refills) end = std::max(end + price.latency, start + price.round_trip);
  for (const auto& [resource, busy] : price.on_chip()) {
    queues_.free_at[resource] = std::max(queues_.free_at[resource], price.borrows ? 0 : start) + busy;
    queues_.slack = std::min(queues_.slack, end - queues_.free_at[resource]);
    end = std::max(end, queues_.free_at[resource]);
  }
  if (!refills) end += price.latency;
  if (instruction.works && end > queues_.working_until) {
    queues_.working += end - std::max(start, queues_.working_until);
    queues_.working_until = end;
  }
  if (options_->observer) {
    ActionEvent event{sms_, static_cast<int>(next_), block.next_thread(), instruction.action, start, end};
    for (const auto& [resource, busy] : price.on_sm()) {
      if (resource != static_cast<std::size_t>(Resource::matrix)) continue;
      event.matrix_end = queues_.free_at[resource];
      event.matrix_start = event.matrix_end - busy;
    }
    options_->observer(event);
  }
  return block.run(instruction.asynchronous ? start : end, end);
}

void Multiprocessor::skip(const Lap& lap, Cycles now, Cycles until) {
  double laps = std::min(std::floor((until - now) / lap.cycles), lap.most_repeats);
  for (std::size_t index = 0; index < blocks_.size(); ++index) {
    if (blocks_[index].retired()) continue;
    if (lap.steps[index] <= 0) return;
    laps = std::min(laps, std::floor(static_cast<double>(blocks_[index].skippable_steps()) / lap.steps[index]));
  }
  if (laps < 1) return;

  const Cycles cycles = laps * lap.cycles;
  for (std::size_t index = 0; index < blocks_.size(); ++index) {
    if (!blocks_[index].retired()) blocks_[index].skip(static_cast<Count>(laps) * lap.steps[index], cycles);
  }
  for (std::size_t resource = 0; resource < resource_count; ++resource) {
    queues_.free_at[resource] += resource < sm_resource_count ? cycles : laps * lap.queued[resource];
  }
  queues_.working += laps * lap.working;
  queues_.working_until += cycles;
  if (options_->observer) options_->observer(LoopSkipEvent{sms_, now, now + cycles});
}

inline void Multiprocessor::find_next() {
  Cycles earliest = never;
  std::size_t index = 0;
  for (const Block& block : blocks_) {
    if (block.next_time() < earliest) {
      earliest = block.next_time();
      next_ = index;
    }
    ++index;
  }
}

void Multiprocessor::take_stock() {
  const auto is_resident = [](const Block& block) { return !block.retired(); };
  resident_ = static_cast<int>(std::ranges::count_if(blocks_, is_resident));
  watched_ = std::ranges::find_if(blocks_, is_resident) - blocks_.begin();
  steady_state_.reset();
  find_next();
}

}  // namespace tilecast
