#pragma once

#include <vector>

#include "model/cost/costs.hpp"
#include "sim/block.hpp"
#include "sim/events.hpp"
#include "sim/price_list.hpp"
#include "sim/simulator.hpp"
#include "sim/steady_state.hpp"

namespace tilecast {

/// A loop is skipped only while all the blocks of its SM are in theirs. A plan can keep one out of it for any time.
inline constexpr Count most_played_actions = 100'000'000;

/// About the time that a CPU takes to play an action. It has more to choose from the more blocks and roles there are.
double action_us(const CostedLaunch& costed);

/// An SM, or a group of SMs with the same history. Its resident blocks queue for its units and links, first come first
/// served, and for its share of the chip's bandwidth.
class Multiprocessor {
 public:
  Multiprocessor(const BlockProgram& program, const SimulatorOptions& options, SmGroup sms);

  SmGroup sms() const { return sms_; }

  /// Keeps the first `count` SMs of the group, and returns the others.
  Multiprocessor split(int count);

  int resident_blocks() const { return resident_; }
  Cycles next_time() const { return blocks_[next_].next_time(); }
  Cycles end_time() const { return end_time_; }
  Cycles working() const { return queues_.working; }

  /// Opens one more place for a block, at time 0.
  void start_block(const Ticket& ticket);

  bool wants_tile() const { return blocks_[next_].wants_tile(); }
  void give(const Ticket& ticket);
  void refuse();

  /// Prices change with the SM's share of the chip's bandwidth.
  void set_prices(const Prices& prices);

  /// Runs until a block wants a tile or ends one, or the time passes `until`. Returns the tile that ended, if one did.
  /// Throws an InputError if no actions are left.
  const Block::Finished* run(Cycles until, Count& actions_left);

 private:
  Block::Progress run_action(Block& block);
  void skip(const Lap& lap, Cycles now, Cycles until);
  void find_next();
  void take_stock();  ///< after a block has begun or ended a tile

  const BlockProgram* program_;
  const SimulatorOptions* options_;
  SmGroup sms_;
  std::vector<Block> blocks_;
  std::size_t next_ = 0;
  std::size_t watched_ = 0;  ///< the first block that has not retired
  int resident_ = 0;

  const Prices* prices_ = nullptr;
  Queues queues_;
  Cycles end_time_ = 0;
  SteadyState steady_state_;
};

}  // namespace tilecast
