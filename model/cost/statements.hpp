#pragma once

#include <array>
#include <bitset>
#include <span>
#include <string>
#include <vector>

#include "base/small_vector.hpp"
#include "model/cost/transfers.hpp"

// A launch's actions and accesses in a row, with their names resolved. Nothing here has a price yet.
namespace tilecast {

/// An action without nested ones, with the loops around it multiplied out.
struct PlanStatement {
  const Action* action = nullptr;
  int role = 0;
  Phase phase = Phase::loop;
  double repeats = 1;
  int takes = no_buffer;
  int fills = no_buffer;
  std::bitset<max_buffers> frees;
  std::size_t first_load = 0;  ///< among the transfers; its stores follow its loads
};

/// It points into the plan, and into itself.
struct StatementList {
  StatementList(const Plan& plan, const Launch& launch, const History& history, const TileGrid& grid, double steps);
  StatementList(const StatementList&) = delete;
  StatementList& operator=(const StatementList&) = delete;

  std::span<const Transfer> loads_of(const PlanStatement& statement) const {
    return {transfers.data() + statement.first_load, statement.action->loads.size()};
  }
  std::span<const Transfer> stores_of(const PlanStatement& statement) const {
    return {transfers.data() + statement.first_load + statement.action->loads.size(), statement.action->stores.size()};
  }

  SmallVector<PlanStatement, 24> statements;  ///< by role, and then by phase
  SmallVector<Transfer, usual_transfers> transfers;
  std::array<const PlanStatement*, max_buffers> filler{};
  std::array<int, max_buffers> takers{};  ///< copies of roles
  double mean_steps = 1;
  bool has_loop = false;  ///< without one, every statement counts as in the loop's one step
  bool uses_tma = false;
  bool has_matrix = false;
  bool has_barrier = false;
};

bool has_main_loop(const Launch& launch);

/// `no_buffer` for an empty name.
int buffer_named(const std::string& name, const Launch& launch);

}  // namespace tilecast
