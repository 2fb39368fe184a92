#include "validate/version.hpp"

namespace tilecast {

const char* tool_version() { return TILECAST_VERSION; }

}  // namespace tilecast
