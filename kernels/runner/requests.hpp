#pragma once

#include <nlohmann/json_fwd.hpp>

#include "kernels/cuda/testbed.hpp"

namespace tilecast {

using RequestHandler = nlohmann::json (*)(Testbed& testbed, const nlohmann::json& request);

/// The handler of a request's `request` field. Throws an InputError that lists the known ones.
RequestHandler find_handler(const std::string& name);

}  // namespace tilecast
