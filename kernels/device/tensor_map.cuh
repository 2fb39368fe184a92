// Shared by the host and the device.
#pragma once

namespace tilecast {

/// Tells TMA where a tensor lies and what box of it one copy moves. A kernel takes it as a `const __grid_constant__`
/// parameter, or inside one.
struct alignas(64) TensorMap {
  unsigned char opaque[128];  // NOLINT(modernize-avoid-c-arrays): device code has no std::array
};

}  // namespace tilecast
