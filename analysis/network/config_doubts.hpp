#pragma once

#include <string>
#include <vector>

#include "analysis/network/config_fields.hpp"
#include "analysis/network/transformer.hpp"

namespace tilecast {

/// Where the model that was read from a config may not be the one that transformers would build from it.
std::vector<std::string> config_doubts(const ConfigFields& config, const Transformer& model);

}  // namespace tilecast
