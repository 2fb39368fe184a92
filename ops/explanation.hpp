#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/cost/priced_plan.hpp"
#include "model/hardware/hardware.hpp"
#include "ops/case.hpp"
#include "ops/prediction.hpp"
#include "ops/space.hpp"

// The parts of an explanation, and what an operator adds to one.
namespace tilecast {

/// A case with its answer.
struct Predicted {
  Case request;
  Prediction prediction;
};

/// Something that costs time. Causes overlap, so their costs need not add up to anything.
struct Cause {
  std::string name;
  std::string sentence;
  double cost_us = 0;
  bool always_shown = false;  ///< it answers what the case's options ask, however little it costs
};

/// A time, worked out.
struct Formula {
  std::string name;
  std::string text;  ///< with its numbers, and without the result
  double time_us = 0;
};

struct Fix {
  enum class Kind {
    padding,         ///< the same useful work in longer rows
    schedule,        ///< the same problem
    implementation,  ///< the same problem
    precision,       ///< other results
    size,            ///< another amount of work
  };
  Kind kind = Kind::schedule;
  std::string advice;
  std::string options;  ///< those of the command line that change
  Predicted changed;
  double gain_pct = 0;  ///< in useful work for each unit of time
};

struct Explanation {
  std::string limit;
  std::vector<Cause> causes;  ///< the costliest first
  std::vector<Formula> formulas;
  std::vector<Fix> fixes;  ///< the greatest gain first
};

/// A changed case that may be faster. It is predicted, and becomes a Fix if it is.
struct Suggestion {
  Fix::Kind kind = Fix::Kind::schedule;
  std::string advice;
  Case changed;
  std::string edit;  ///< what to change in a file, where no option does it
};

/// A case with its answer, and the means to ask more about it.
struct Inquiry {
  const Case& request;
  const Prediction& prediction;
  const Hardware& hardware;
  std::function<Outcome(const Case&)> predict;                            ///< on the same GPU
  std::function<std::vector<double>(const PricedPlan&)> launch_times_us;  ///< under the same conditions
};

/// A size that advice may change.
struct FreeSize {
  std::string_view name;
  Count& (*of)(Problem&);
  std::optional<int> Schedule::* step = nullptr;  ///< the side of the tile that runs along it, if one does
};

/// A `FreeSize::of`, as in `size_in<GemmProblem, &GemmProblem::m>`.
template <typename Typed, Count Typed::* Member>
Count& size_in(Problem& problem) {
  return problem.as<Typed>().*Member;
}

/// How far apart the rows of a problem's arrays lie.
struct RowPitches {
  std::string_view rows;                                   ///< what they are called
  std::vector<std::pair<std::string_view, Count>> arrays;  ///< by name, in bytes
};

/// What an explanation knows of an operator. All else in it comes from the plan.
struct OperatorNotes {
  std::string_view beside_matrix = "copies, shared memory, epilogues and barriers";  ///< the SM's work
  std::string_view loop = "the loop";                                                ///< that `splits` splits
  bool reads_once = false;          ///< so that DRAM traffic beyond the inputs is no lost reuse
  bool explains_handovers = false;  ///< what one launch hands to the next is among its own causes, chain or none
  Hook<Dimension, const Hardware&> splits;  ///< worth a try even where the implementation's space has none
  std::vector<FreeSize> free_sizes;         ///< that can be changed so that the tiles fill their waves
  Hook<std::vector<FreeSize>> row_sizes;    ///< that run along rows, and so are worth padding
  Hook<RowPitches> pitches;                 ///< needed if `row_sizes` or `suggestions` pad

  /// Causes of its own. One that costs under a few percent of the time is not shown.
  std::vector<Cause> (*causes)(const Inquiry& subject, const PricedPlan& plan) = nullptr;
  std::vector<Suggestion> (*suggestions)(const Inquiry& subject) = nullptr;
};

/// Ends a sentence with the time of the case that is free of the cause.
Cause compared(std::string name, const std::string& sentence, std::string_view without, const Case& changed,
               const Inquiry& subject);

}  // namespace tilecast
