#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/explain/explanation.hpp"
#include "model/plan/plan.hpp"

// What an explanation knows of each operator. All else in it comes from the plan.
namespace tilecast {

/// A changed case that may be faster. It is predicted, and becomes a Fix if it is.
struct Suggestion {
  Fix::Kind kind = Fix::Kind::schedule;
  std::string advice;
  Case changed;
};

/// A size that can be changed so that the tiles fill their waves.
struct FreeSize {
  std::string_view name;
  Count Problem::* size;
  std::optional<int> Schedule::* step = nullptr;  ///< the side of the tile that runs along it, if one does
};

struct OperatorNotes {
  Kernel kernel;
  std::string_view other_work = "copies, shared memory, epilogues and barriers";  ///< beside the matrix work
  std::string_view loop = "the loop";                                             ///< that `splits` splits
  bool splits_anywhere = false;  ///< splits are worth a try even where the implementation's space has none
  std::vector<FreeSize> free_sizes;

  /// Causes of its own. One that costs under a few percent of the time is not shown.
  std::vector<Cause> (*causes)(const Predicted& subject, const Plan& plan, const Hardware& hardware) = nullptr;
  std::vector<Suggestion> (*suggestions)(const Predicted& subject, const Hardware& hardware) = nullptr;
};

/// An operator without an entry has the defaults.
OperatorNotes notes_on(Kernel kernel);

}  // namespace tilecast
