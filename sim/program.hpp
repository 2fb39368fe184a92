#pragma once

#include <array>
#include <vector>

#include "model/cost/priced_plan.hpp"

namespace tilecast {

/// A launch's roles laid out for execution, with each copy of a role as a thread of its own.
struct BlockProgram {
  struct Instruction {
    const PricedAction* action = nullptr;
    int index = 0;  ///< among a costed launch's costs
    int takes = no_buffer;
    int frees = no_buffer;
    int fills = no_buffer;
    int first_refill = 0;  ///< of a loop's fill: the step from which its pipeline is running; 0 on others
    bool works = false;
    bool asynchronous = false;  ///< its role goes on at once
    bool in_loop = false;
    bool ends_tile = false;
    bool wakes_others = false;  ///< a slot changes hands, or the thread may leave its tile
    int loop_length = 0;        ///< on the loop's last instruction; 0 on others
  };

  struct Thread {
    int first = 0;  ///< its first instruction
    bool loops = false;
  };

  /// A ring of slots.
  struct Buffer {
    int first_slot = 0;
    int stages = 0;
    int readers = 0;
    int filler = 0;  ///< the thread
  };

  explicit BlockProgram(const PricedLaunch& launch);

  std::vector<Instruction> instructions;
  std::vector<Thread> threads;
  std::array<Buffer, max_buffers> buffers{};
  int slots = 0;
  int pacer = 0;  ///< the last thread that loops; its steps are the block's
  bool persistent = false;
};

}  // namespace tilecast
