#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/case_tally.hpp"
#include "api/request/explainer.hpp"

namespace tilecast {

/// The `predict` command.
class PredictRun {
 public:
  /// An answer is stored and drawn as it is. It is shown with its annotation, if it has one.
  using Deliver = std::function<void(const Answer&, const std::optional<Annotation>&)>;

  /// Throws an InputError for whatever is wrong with the request as a whole.
  PredictRun(const Arguments& arguments, Messages& messages);

  const Questions& questions() const { return *questions_; }
  bool has_one_case() const { return questions_->size() == 1; }

  /// Of a table of the answers with their annotations.
  std::vector<std::string> columns() const;

  /// In order and in flat memory. What `deliver` throws stops the work.
  void run(const Deliver& deliver);

  /// Says what is left to say, once the answers have been shown.
  ExitStatus finish();

 private:
  Messages& messages_;
  std::unique_ptr<Questions> questions_;
  Explainer explainer_;
  CaseTally tally_;
};

/// The plan of a case that has a prediction, as JSON. Throws an InputError if its implementation states none.
std::string emitted_plan(const Answer& answer);

/// The records of one case with `--fuse on` and `off`.
struct Fusion {
  Record fused;
  Record unfused;
};

/// Nothing unless the other setting gives other launches.
std::optional<Fusion> fusion_of(const Answer& answer);

}  // namespace tilecast
