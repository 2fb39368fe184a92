#pragma once

#include <vector>

#include "model/gemm/gemm.hpp"

// cuBLAS is modelled as the fastest of the kernels on its menu for the GPU, the type and the alignment. CUTLASS
// stands for kernels of the same kind for the types that cuBLAS lacks.
namespace tilecast {

inline constexpr int most_stages = 16;  ///< of a specialised kernel

/// The persistent, warp-specialised kernels of Hopper and later that are worth a closer look.
std::vector<GemmKernel> specialised_cublas_kernels(const Request& request);

/// The same of the older kernels, in which all warps copy and multiply.
std::vector<GemmKernel> multistage_cublas_kernels(const Request& request, MatrixPath path, int alignment_bytes);

/// The plan of the fastest of these kernels. One that splits k has to win by its family's `split_gain_needed`.
Lowered fastest_of(const std::vector<GemmKernel>& kernels, const Request& request);

/// A tile and a number of splits, with a time in cycles that is good enough to draw up a short list.
struct TileChoice {
  int tile_m = 0;
  int tile_n = 0;
  int splits = 1;
  Cycles rough_cycles = 0;
  int entry = 0;  ///< of the menu that it comes from
};

/// Keeps the most promising of the tiles that it is shown, each with the splits that help to fill the GPU.
class ShortList {
 public:
  ShortList(const Request& request, MatrixPath path, const Tuning& tuning);

  void consider(int tile_m, int tile_n, int tile_k, int entry = 0);
  const std::vector<TileChoice>& choices() const { return choices_; }

 private:
  void add(const TileChoice& choice);

  const Request& request_;
  double split_handicap_;
  double cycles_per_product_;
  double cycles_per_element_;        ///< of the math's type, loaded by one SM
  double b_share_;                   ///< of that, for an element of B
  std::vector<TileChoice> choices_;  ///< best first
};

}  // namespace tilecast
