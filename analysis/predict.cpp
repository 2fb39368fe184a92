#include "analysis/predict.hpp"

#include <utility>

#include "analysis/evaluate.hpp"
#include "model/collective/collective.hpp"
#include "model/implementations.hpp"

namespace tilecast {

Outcome predict(const Case& request, const Hardware& hardware) {
  if (is_collective(request.problem.kernel)) {
    const std::string_view impl = implementation_name(request, hardware);
    Outcome outcome = predict_collective(request, hardware);
    if (auto* prediction = std::get_if<Prediction>(&outcome)) prediction->impl = impl;
    return outcome;
  }
  Lowered lowered = lower(request, hardware);
  if (auto* refusal = std::get_if<Refusal>(&lowered)) return std::move(*refusal);
  Prediction prediction = evaluate(std::get<Plan>(lowered), hardware, request.conditions, request.engine);
  prediction.impl = implementation_name(request, hardware);
  return prediction;
}

}  // namespace tilecast
