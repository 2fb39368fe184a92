#pragma once

namespace tilecast {

/// The release, and the commit where the build knows it: `0.1.0+1a2b3c4`.
const char* tool_version();

}  // namespace tilecast
