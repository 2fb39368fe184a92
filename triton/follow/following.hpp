#pragma once

#include <map>
#include <string>

#include "triton/follow/translator.hpp"

namespace tilecast::triton {

struct Sample {
  Point point{};
  double weight = 0;  ///< the runs for each program that it stands for
};

/// How often the operations in a loop or a guard run.
struct ScopeRuns {
  Expr formula = none;  ///< for each time that it is reached
  double runs = 1;      ///< for each program, on average
  double mean = 1;      ///< of the times that it runs at all
  Count longest = 1;
  std::vector<std::pair<Count, double>> counts;  ///< that it has at the samples around it, with their weights
  /// Points at which they run. The first is the very first if that is among them, and the last the very last. Those
  /// two have no weight.
  std::vector<Sample> samples;
};

/// A launch, followed at a sample of its programs and steps. Nothing in it depends on the GPU, the warps or the stages.
class Following {
 public:
  /// Throws an InputError for arguments that do not match, and for a loop that does not end.
  explicit Following(const KernelLaunch& launch);
  Following(const Following&) = delete;
  Following& operator=(const Following&) = delete;

  /// `none` is the kernel itself.
  const ScopeRuns& scope(OpId op) const { return scopes_.at(op); }
  const ScopeRuns& around(OpId op) const { return scope(program.ops[op].parent); }
  const AccessFormulas& access(OpId op) const { return accesses_.at(op); }
  int counter_of(OpId loop) const { return translator_.counter_of(loop); }

  /// The array that an address lies in or near, or null.
  const ArrayArgument* array_at(Count address) const;

  /// A sentence for each guess that the time rests on.
  std::vector<std::string> assumptions() const;

  void require_end() const;

  const KernelLaunch& launch;
  const Program& program = *launch.program;
  Graph graph;
  std::vector<Guess> guesses;
  Evaluator evaluate{graph, launch.arguments, guesses};

 private:
  void sample(int count);
  ScopeRuns sampled(OpId scope, Expr formula);
  void sample_scopes();
  void add_exceptions();
  void choose_roles();
  void choose_scale(std::size_t guess);
  int strays(std::uint64_t guess);

  Translator translator_{launch, graph, guesses};
  std::map<OpId, ScopeRuns> scopes_;
  std::map<OpId, AccessFormulas> accesses_;
};

/// The fractions of a sequence that covers each dimension evenly, and any two together.
double evenly(std::size_t index, int dimension);

}  // namespace tilecast::triton
