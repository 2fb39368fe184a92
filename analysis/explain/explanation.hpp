#pragma once

#include <string>
#include <vector>

#include "model/case.hpp"
#include "model/hardware.hpp"
#include "model/prediction.hpp"

// Why a kernel takes as long as it does, and what would help. Every figure comes from the plan, its costs, or a
// prediction of a changed case.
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

Explanation explain(const Predicted& subject, const Hardware& hardware, int threads = 1);

/// The changes that make a case at least 2% faster, each predicted by the case's own engine.
std::vector<Fix> find_fixes(const Predicted& subject, const Hardware& hardware, int threads = 1);

}  // namespace tilecast
