#pragma once

#include "kernels/device/attention_arguments.cuh"
#include "kernels/ops/workload.hpp"
#include "model/own/attention_geometry.hpp"

namespace tilecast {

/// Random Q, K and V and a poisoned output, with the check that belongs to them.
struct AttentionData {
  AttentionArguments arguments;  ///< with the pointers, the mask and the scale filled in
  std::function<double()> verify;
};
AttentionData make_attention_data(Testbed& testbed, const Problem& problem);
Program attention_reference_program();

}  // namespace tilecast
