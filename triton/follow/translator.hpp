#pragma once

#include <map>

#include "triton/follow/binding.hpp"
#include "triton/follow/evaluator.hpp"

namespace tilecast::triton {

/// Where each element of an access lies, and whether it is touched.
struct AccessFormulas {
  Expr address = none;
  Expr mask = none;
  std::vector<int> sides;  ///< of the coordinates that they read
};

/// Turns the values that a caller asks for into formulas, with all that goes into them.
class Translator {
 public:
  Translator(const KernelLaunch& launch, Graph& graph, std::vector<Guess>& guesses)
      : launch_(launch), bindings_(bind_arguments(launch)), graph_(graph), guesses_(guesses) {}

  /// The steps of a loop, or whether a guard's operations run.
  Expr runs_of(OpId scope);

  AccessFormulas access(OpId op);

  int counter_of(OpId loop) const;

 private:
  using Coordinates = std::vector<Expr>;

  Expr translate(ValueId value, const Coordinates& at);
  Expr operand(const Op& op, std::size_t place, const Coordinates& at);
  Expr of_argument(ValueId value);
  Expr of_result(ValueId value, const Coordinates& at);
  Expr of_move(const Op& op, int result, const Coordinates& at);
  Expr of_integers(const Op& op, const Coordinates& at);
  Expr of_reals(const Op& op, const Coordinates& at);
  Expr of_comparison(const Op& op, const Coordinates& at);
  Expr of_load(OpId id, const Coordinates& at);
  Expr of_atomic(OpId id);
  Expr of_fold(OpId id, const Coordinates& at);
  Expr of_loop_argument(ValueId value, const Coordinates& at);
  Expr increase_of(ValueId carried, const Coordinates& at);
  Expr unknown(ValueId value, const Coordinates& at);
  Expr guess(int argument, OpId op, Expr key);
  Expr polled(OpId id);
  Expr unsigned_if(bool is_unsigned, Expr expr, int bits);
  Expr flattened(const Coordinates& at, const std::vector<int>& shape);
  Coordinates reshaped(const Coordinates& at, const std::vector<int>& from, const std::vector<int>& to);
  AccessFormulas through_descriptor(OpId id, const Coordinates& at);

  const KernelLaunch& launch_;
  const Program& program_ = *launch_.program;
  std::vector<Binding> bindings_;
  Graph& graph_;
  std::vector<Guess>& guesses_;
  std::map<std::pair<ValueId, Coordinates>, Expr> known_;
  std::map<OpId, Expr> runs_;
  std::array<Expr, variable::count> variables_ = made_variables();
  Expr zero_ = graph_.constant(0);
  int depth_ = 0;
  int first_node_ = 0;  ///< of the formula that is being made
  int folds_ = 0;

  std::array<Expr, variable::count> made_variables();
};

}  // namespace tilecast::triton
