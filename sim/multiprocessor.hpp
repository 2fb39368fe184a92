#pragma once

#include <array>
#include <vector>

#include "model/engine/costs.hpp"
#include "sim/block.hpp"
#include "sim/events.hpp"
#include "sim/simulator.hpp"
#include "sim/steady_state.hpp"

namespace tilecast {

/// An SM, or a group of SMs with the same history. Its resident blocks queue for its units and links, first come first
/// served, and for its share of the chip's bandwidth.
class Multiprocessor {
 public:
  Multiprocessor(const CostedLaunch& costed, const Program& program, double clock_mhz, const SimulatorOptions& options,
                 SmGroup sms);

  SmGroup sms() const { return sms_; }

  /// Keeps the first `count` SMs of the group, and returns the others.
  Multiprocessor split(int count);

  int resident_blocks() const { return resident_; }
  Cycles next_time() const { return blocks_[next_].next_time(); }
  Cycles end_time() const { return end_time_; }
  Cycles working() const { return counters_.working; }

  /// Opens one more place for a block, at time 0.
  void start_block(const Ticket& ticket);

  bool wants_tile() const { return blocks_[next_].wants_tile(); }
  void give(const Ticket& ticket);
  void refuse();

  /// From now on the SM has one part in `sharers` of the chip's bandwidth.
  void share_bandwidth(double sharers);

  /// Runs until a block wants a tile or ends one, or the time passes `until`. Returns the tile that ended, if one did.
  const Block::Finished* run(Cycles until);

 private:
  Block::Progress run_action(Block& block);
  void skip(const Lap& lap, Cycles now, Cycles until);
  void find_next();

  const CostedLaunch* costed_;
  const Program* program_;
  const SimulatorOptions* options_;
  double clock_mhz_;
  SmGroup sms_;
  std::vector<Block> blocks_;
  std::size_t next_ = 0;
  std::size_t watched_ = 0;  ///< the first block that has not retired
  int resident_ = 0;

  double sharers_ = 0;
  int resident_when_shared_ = 0;
  std::array<std::vector<Demand>, 2> demands_;  ///< of each action, by wave
  ByResource free_at_{};
  Counters counters_;
  Cycles working_until_ = 0;
  Cycles end_time_ = 0;
  SteadyState steady_state_;
};

}  // namespace tilecast
