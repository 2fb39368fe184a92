#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "analysis/evidence/list.hpp"
#include "ops/prediction.hpp"

// How far an answer can be trusted, from the errors on its kind of case (docs/accuracy.md).
namespace tilecast {

/// An answer is unchecked if its range reaches further than this factor to either side.
inline constexpr double widest_checked_factor = 1.5;

/// Factors on a predicted time, between which 80% of measurements lie.
struct RangeFactors {
  double low = 1;
  double high = 1;
};

struct Standing {
  enum class Status {
    checked,
    unmeasured,  ///< the list has too few cases of the kind, or none
    missed,      ///< it has them, and they show that the model is far off
  };
  Status status = Status::checked;
  RangeFactors range;
};

/// The rules that turn a list's errors into ranges.
class RangeRules {
 public:
  explicit RangeRules(const Kinds& kinds);

  static const RangeRules& shipped();

  /// `spec` says how far the GPU's own figures have been checked.
  Standing standing(const CaseKind& kind, Evidence spec) const;

 private:
  RangeFactors measured_range(const KindErrors& errors) const;
  RangeFactors unchecked_range(const CaseKind& kind) const;

  struct KindHash {
    std::size_t operator()(const CaseKind& kind) const;
  };

  std::unordered_map<CaseKind, KindErrors, KindHash> kinds_;
  RangeFactors typical_;   ///< of the fitted kinds together
  RangeFactors unfitted_;  ///< of the others together
  std::vector<std::pair<CaseKind, RangeFactors>> missed_;
};

/// Gives a prediction its range and `unchecked`, with a warning. The range that it comes with is that of what the case
/// leaves open, such as the card or the host, and is widened by the model's errors.
void apply_evidence(const CaseKind& kind, const Hardware& hardware, Prediction& prediction,
                    const RangeRules& rules = RangeRules::shipped());

}  // namespace tilecast
