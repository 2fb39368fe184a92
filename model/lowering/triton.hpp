#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>

#include "model/lowering/request.hpp"

// Rules of the Triton compiler that hold for all its kernels.
namespace tilecast {

inline constexpr int smallest_triton_tile = 16;

/// An entry of the list that a GEMM hands to the autotuner. Its depth is in bytes, so that it serves every type.
struct TritonGemmConfig {
  int tile_m;
  int tile_n;
  int tile_k_bytes;
  int stages;
  int warps;

  bool operator==(const TritonGemmConfig&) const = default;
};

/// Refuses tile sides, given by option name, and warp counts that Triton cannot compile.
std::optional<Refusal> require_triton_shape(std::initializer_list<std::pair<std::string_view, int>> sides, int warps);

/// Triton uses the asynchronous instruction only where whole warpgroups have 64 rows to work on.
MatrixPath triton_path(MatrixPath fastest, int tile_m, int warps);

}  // namespace tilecast
