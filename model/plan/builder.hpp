#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "plan.hpp"

// States a plan from top to bottom; docs/plans.md has an example. This header is installed beside plan.hpp, so it keeps
// to C++17 and the standard library.
namespace tilecast {

constexpr Affine operator*(std::int64_t factor, Affine sum) {
  sum.offset *= factor;
  for (std::int64_t& times : sum.times) times *= factor;
  return sum;
}

constexpr Affine operator-(const Affine& sum, const Affine& less) { return sum + -1 * less; }

/// With `using namespace tilecast::variables`, a position reads `128 * x + 64 * step`.
namespace variables {
inline constexpr Affine x = Affine::x, y = Affine::y, z = Affine::z, w = Affine::w;
inline constexpr Affine step = Affine::step, i = Affine::i, j = Affine::j;
}  // namespace variables

/// Each call adds to the latest launch, role or action, and throws std::logic_error if there is none. The values are
/// checked where the plan is used.
class PlanBuilder {
 public:
  using Sizes = std::vector<std::int64_t>;

  explicit PlanBuilder(std::string name = {}) { plan_.name = std::move(name); }

  const Plan& plan() const { return plan_; }

  PlanBuilder& array(std::string name, std::string dtype, Sizes shape) {
    Array added;
    added.name = std::move(name);
    added.dtype = std::move(dtype);
    added.shape = std::move(shape);
    return add(plan_.arrays, std::move(added));
  }

  PlanBuilder& launch(std::string name, const Sizes& tiles, std::int64_t steps = 1) {
    Launch added;
    added.name = std::move(name);
    for (std::size_t axis = 0; axis < tiles.size(); ++axis) added.grid.tiles.at(axis) = tiles[axis];
    added.grid.steps.count = steps;
    return add(plan_.launches, std::move(added));
  }

  PlanBuilder& buffer(std::string name, int slots = 1) {
    return add(latest<Launch>().buffers, {std::move(name), slots});
  }

  PlanBuilder& role(std::string name, int warps = 4) {
    return add(latest<Launch>().roles, {std::move(name), warps, 1, false, {}, {}, {}});
  }

  /// These begin an action: one of the role's own, or one inside its latest, `depth` lists down.
  PlanBuilder& prologue() { return begin(&Role::prologue, 0); }
  PlanBuilder& loop() { return begin(&Role::loop, 0); }
  PlanBuilder& epilogue() { return begin(&Role::epilogue, 0); }
  PlanBuilder& nested(int depth = 1) { return begin(phase_, depth); }

  PlanBuilder& takes(std::string name) { return set(&Action::takes, std::move(name)); }
  PlanBuilder& fills(std::string name) { return set(&Action::fills, std::move(name)); }
  PlanBuilder& frees(std::string name) { return add(latest<Action>().frees, std::move(name)); }

  PlanBuilder& load(std::string name, const Sizes& box, const std::vector<Affine>& at = {},
                    AccessInstruction instruction = AccessInstruction::plain) {
    return access(&Action::loads, std::move(name), box, at, instruction);
  }

  PlanBuilder& store(std::string name, const Sizes& box, const std::vector<Affine>& at = {},
                     AccessInstruction instruction = AccessInstruction::plain) {
    return access(&Action::stores, std::move(name), box, at, instruction);
  }

  /// Of the latest load or store.
  PlanBuilder& wraps(std::size_t side) {
    latest<Access>().box.at(side).wraps = true;
    return *this;
  }

  PlanBuilder& work(double Work::* kind, double count) { return set(kind, count); }

  PlanBuilder& matrix(MatrixInstruction instruction, std::string dtype, std::array<int, 3> shape, double count = 1) {
    return set(&Work::matrix, MatrixWork{instruction, std::move(dtype), shape, count});
  }

  /// Any other member, of the latest part of its type: `set(&Launch::registers, 168)`, `set(&Access::multicast, 2)`.
  template <typename Part, typename Member>
  PlanBuilder& set(Member Part::* member, std::common_type_t<Member> value) {
    latest<Part>().*member = std::move(value);
    return *this;
  }

 private:
  template <typename Item>
  PlanBuilder& add(std::vector<Item>& items, Item item) {
    items.push_back(std::move(item));
    return *this;
  }

  template <typename Item>
  static Item& last(std::vector<Item>& items, const std::string& calls) {
    if (items.empty()) throw std::logic_error("PlanBuilder: first call " + calls);
    return items.back();
  }

  std::vector<Action>& actions() {
    std::vector<Action>* list = &(latest<Role>().*phase_);
    for (int level = 0; level < depth_; ++level) list = &last(*list, "prologue, loop or epilogue").actions;
    return *list;
  }

  PlanBuilder& begin(std::vector<Action> Role::* phase, int depth) {
    phase_ = phase;
    depth_ = depth;
    return add(actions(), {});
  }

  PlanBuilder& access(std::vector<Access> Action::* list, std::string name, const Sizes& box,
                      const std::vector<Affine>& at, AccessInstruction instruction) {
    if (!at.empty() && at.size() != box.size()) throw std::logic_error("PlanBuilder: give a position for each side");
    Access added;
    added.array = std::move(name);
    added.instruction = instruction;
    for (std::size_t side = 0; side < box.size(); ++side)
      added.box.push_back({box[side], at.empty() ? Affine() : at[side]});
    accesses_ = list;
    return add(latest<Action>().*list, std::move(added));
  }

  Plan& latest(Plan*) { return plan_; }
  Array& latest(Array*) { return last(plan_.arrays, "array"); }
  Launch& latest(Launch*) { return last(plan_.launches, "launch"); }
  Grid& latest(Grid*) { return latest<Launch>().grid; }
  Steps& latest(Steps*) { return latest<Grid>().steps; }
  Role& latest(Role*) { return last(latest<Launch>().roles, "role"); }
  Action& latest(Action*) { return last(actions(), "prologue, loop or epilogue"); }
  Access& latest(Access*) { return last(latest<Action>().*accesses_, "load or store"); }
  Work& latest(Work*) { return latest<Action>().work; }

  MatrixWork& latest(MatrixWork*) {
    if (!latest<Work>().matrix) throw std::logic_error("PlanBuilder: first call matrix");
    return *latest<Work>().matrix;
  }

  template <typename Part>
  Part& latest() {
    return latest(static_cast<Part*>(nullptr));
  }

  Plan plan_;
  std::vector<Action> Role::* phase_ = &Role::prologue;
  int depth_ = 0;
  std::vector<Access> Action::* accesses_ = &Action::loads;
};

}  // namespace tilecast
