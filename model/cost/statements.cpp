#include "model/cost/statements.hpp"

#include <algorithm>

#include "base/names.hpp"
#include "model/plan/steps.hpp"

namespace tilecast {
namespace {

struct StatementLister {
  const Plan& plan;
  const Launch& launch;
  const History& history;
  StatementList& listed;

  void list(const std::vector<Action>& actions, int role, Phase phase, const Ranges& ranges, double repeats,
            int depth) const;
  int array_named(const std::string& name) const {
    return static_cast<int>(find_named(plan.arrays, name, &Array::name) - plan.arrays.begin());
  }
};

void StatementLister::list(const std::vector<Action>& actions, int role, Phase phase, const Ranges& ranges,
                           double repeats, int depth) const {
  for (const Action& action : actions) {
    if (action.repeat == 0) continue;
    const auto count_repeats = [&](Ranges& inner) {
      if (Affine::i + depth < Affine::variables) inner.counts[Affine::i + depth] = std::max(action.repeat, 1.0);
    };
    if (!action.actions.empty()) {
      Ranges inner = ranges;
      count_repeats(inner);
      list(action.actions, role, phase, inner, repeats * action.repeat, depth + 1);
      continue;
    }
    listed.has_barrier = listed.has_barrier || action.work.barriers > 0;
    listed.has_matrix = listed.has_matrix || action.work.matrix;
    std::bitset<max_buffers> frees;
    for (const std::string& buffer : action.frees) frees[buffer_named(buffer, launch)] = true;
    listed.statements.push_back({&action, role, listed.has_loop ? phase : Phase::loop, repeats * action.repeat,
                                 buffer_named(action.takes, launch), buffer_named(action.fills, launch), frees,
                                 listed.transfers.size()});
    for (const auto* accesses : {&action.loads, &action.stores}) {
      for (const Access& access : *accesses) {
        const int index = array_named(access.array);
        const Array* array = &plan.arrays[index];
        Transfer& transfer = listed.transfers.emplace_back();
        transfer.access = &access;
        transfer.action = &action;
        transfer.array = index;
        transfer.memory = array->view_of.empty() ? index : array_named(array->view_of);
        transfer.stores = accesses == &action.stores;
        transfer.repeats = repeats * action.repeat;
        transfer.passes = phase == Phase::loop ? listed.mean_steps : 1;
        transfer.ranges = ranges;
        count_repeats(transfer.ranges);
        transfer.reach = reach_of(access, *array, transfer.ranges);
        transfer.requests = requests_of(access, *array, facts(history[index].type).bits);
        listed.uses_tma = listed.uses_tma || access.instruction == AccessInstruction::tma;
      }
    }
  }
}

}  // namespace

bool has_main_loop(const Launch& launch) {
  return std::ranges::any_of(launch.roles, [](const Role& role) { return !role.loop.empty(); });
}

int buffer_named(const std::string& name, const Launch& launch) {
  if (name.empty()) return no_buffer;
  return static_cast<int>(find_named(launch.buffers, name, &Buffer::name) - launch.buffers.begin());
}

StatementList::StatementList(const Plan& plan, const Launch& launch, const History& history, const TileGrid& grid,
                             double steps)
    : mean_steps(steps), has_loop(has_main_loop(launch)) {
  Ranges once;
  std::ranges::copy(grid.extent, once.counts.begin());
  Ranges looping{once.counts, mean_steps, share_at_last_step(grid), grid.range_axes > 1};
  looping.counts[Affine::step] = grid.steps;
  const StatementLister lister{plan, launch, history, *this};
  for (int role = 0; role < std::ssize(launch.roles); ++role) {
    lister.list(launch.roles[role].prologue, role, Phase::prologue, once, 1, 0);
    lister.list(launch.roles[role].loop, role, Phase::loop, looping, 1, 0);
    lister.list(launch.roles[role].epilogue, role, Phase::epilogue, once, 1, 0);
  }
  for (const PlanStatement& statement : statements) {
    if (statement.fills != no_buffer) filler[statement.fills] = &statement;
    if (statement.takes != no_buffer) takers[statement.takes] += launch.roles[statement.role].copies;
  }
}

}  // namespace tilecast
