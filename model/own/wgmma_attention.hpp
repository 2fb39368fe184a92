#pragma once

#include "model/lowering/request.hpp"
#include "model/space/space.hpp"

namespace tilecast {

/// Whatever a request leaves open is chosen for speed, from the kernel's space.
Lowered lower_wgmma_attention(const Request& request);

ScheduleSpace wgmma_attention_space(const Request& request);

}  // namespace tilecast
