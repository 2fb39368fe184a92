#include "analysis/predict.hpp"

#include <utility>

#include "analysis/evaluate.hpp"
#include "model/implementations.hpp"

namespace tilecast {

Outcome predict(const Case& request, const Hardware& hardware) {
  Lowered lowered = lower(request, hardware);
  if (auto* refusal = std::get_if<Refusal>(&lowered)) return std::move(*refusal);
  Prediction prediction = evaluate(std::get<Plan>(lowered), hardware, request.conditions, request.engine);
  prediction.impl = implementation_name(request, hardware);
  return prediction;
}

}  // namespace tilecast
