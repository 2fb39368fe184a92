#pragma once

#include "kernels/runner/requests.hpp"

namespace tilecast {

// The requests that take cases. docs/runners.md has their replies.
nlohmann::json prepare_cases(Testbed& testbed, const nlohmann::json& request);
nlohmann::json check_case(Testbed& testbed, const nlohmann::json& request);
nlohmann::json measure_case(Testbed& testbed, const nlohmann::json& request);
nlohmann::json profile_case(Testbed& testbed, const nlohmann::json& request);

}  // namespace tilecast
