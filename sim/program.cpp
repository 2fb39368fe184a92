#include "sim/program.hpp"

#include <algorithm>
#include <cassert>

namespace tilecast {

BlockProgram::BlockProgram(const PricedLaunch& launch) : persistent(launch.persistent) {
  for (int buffer = 0; buffer < max_buffers; ++buffer) {
    buffers[buffer] = {.first_slot = slots, .stages = launch.stages[buffer]};
    slots += launch.stages[buffer];
  }
  for (const PricedRole& role : launch.roles) {
    assert(!role.actions.empty() && std::ranges::is_sorted(role.actions, {}, &PricedAction::phase));
    const int first = static_cast<int>(instructions.size());
    const auto loop_length = static_cast<int>(std::ranges::count(role.actions, Phase::loop, &PricedAction::phase));
    int in_loop = 0;
    for (const PricedAction& action : role.actions) {
      assert(action.fills == no_buffer || (role.copies == 1 && launch.stages[action.fills] > 0));
      if (action.takes != no_buffer) buffers[action.takes].readers += role.copies;
      if (action.fills != no_buffer) buffers[action.fills].filler = static_cast<int>(threads.size());
      const bool ends_loop = action.phase == Phase::loop && ++in_loop == loop_length;
      instructions.push_back(
          {.action = &action,
           .index = static_cast<int>(instructions.size()),
           .takes = action.takes,
           .frees = action.freed_buffer(),
           .fills = action.fills,
           .first_refill = action.phase == Phase::loop && action.fills != no_buffer ? launch.stages[action.fills] : 0,
           .works = action.kind == PricedAction::Kind::work,
           .asynchronous = action.kind == PricedAction::Kind::load
                               ? action.fills != no_buffer
                               : action.kind == PricedAction::Kind::store && action.frees != no_buffer,
           .in_loop = action.phase == Phase::loop,
           .ends_tile = &action == &role.actions.back(),
           .wakes_others =
               action.freed_buffer() != no_buffer || action.fills != no_buffer || &action == &role.actions.back(),
           .loop_length = ends_loop ? loop_length : 0});
    }
    threads.insert(threads.end(), role.copies, {first, loop_length > 0});
    if (loop_length > 0) pacer = static_cast<int>(threads.size()) - 1;
  }
}

}  // namespace tilecast
