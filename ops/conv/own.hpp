#pragma once

#include <array>
#include <span>
#include <string_view>

#include "ops/conv/geometry.hpp"
#include "ops/conv/lowering.hpp"
#include "ops/conv/windows.hpp"
#include "ops/gemm/own.hpp"

// What our three convolutions share.
namespace tilecast {

inline constexpr int direct_run = 4;  // channels that a lane reads from shared memory at once
struct ConvCandidate {
  int tile_m;
  int tile_n;
  int step_bytes;
  int stages;
  int warps;
};

inline constexpr std::array tensor_conv_candidates{
    ConvCandidate{128, 128, 128, 3, 4}, ConvCandidate{128, 128, 64, 4, 4}, ConvCandidate{256, 128, 128, 3, 8},
    ConvCandidate{256, 64, 64, 4, 4},   ConvCandidate{128, 64, 128, 3, 4}, ConvCandidate{128, 32, 64, 4, 4},
    ConvCandidate{64, 64, 128, 4, 4},   ConvCandidate{64, 32, 128, 4, 4}};

struct OwnConvKernel {
  OwnConv which;
  std::string_view impl;
  std::span<const ConvCandidate> candidates;
  Lowered (*lower)(const GemmTiling&, const Request<ConvProblem>&);
};

/// The fastest of the kernel's candidates, each under what the request pins.
Lowered lower_own_conv(const OwnConvKernel& kernel, const Request<ConvProblem>& request);

/// For a kernel with the loop of the `mma` GEMM.
PlanNotes tensor_conv_notes(const GemmFrame& frame, const GemmTiling& tiling, int data_registers);

}  // namespace tilecast
