#pragma once

#include "analysis/predict.hpp"
#include "model/hardware/spec.hpp"
#include "ops/launch/problem.hpp"
#include "tests/support/catch.hpp"
#include "tests/triton/toys.hpp"

namespace tilecast::triton {

inline const Hardware& gpu(const std::string& name = "h100") {
  static std::map<std::string, Hardware> known;
  if (!known.contains(name)) known[name] = shipped_spec(name).hardware;
  return known[name];
}

inline Case case_of(const KernelLaunch& launch, Engine engine = Engine::model) {
  return {.problem = LaunchProblem{.opened = std::make_shared<const KernelLaunch>(launch)}, .engine = engine};
}

inline Prediction predicted(const KernelLaunch& launch, const Hardware& hardware = gpu(),
                            Engine engine = Engine::model) {
  return std::get<Prediction>(predict(case_of(launch, engine), hardware));
}

inline Lowering lowered(const KernelLaunch& launch, const Hardware& hardware = gpu()) {
  return std::get<Lowering>(lower_launch(launch, hardware));
}

}  // namespace tilecast::triton
