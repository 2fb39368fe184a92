#pragma once

#include <string>

namespace tilecast {

std::string cublas_version();

}  // namespace tilecast
