#pragma once

#include <string_view>
#include <vector>

#include "ops/gemm/lowering.hpp"

// cuBLAS is modelled as the fastest of its candidates for the GPU, the type and the alignment. CUTLASS
// stands for kernels of the same kind for the types that cuBLAS lacks.
namespace tilecast {

inline constexpr int most_stages = 16;  ///< of a specialised kernel

/// The persistent, warp-specialised kernels of Hopper and later that are worth a closer look.
std::vector<GemmKernel> specialised_cublas_kernels(const Request<GemmProblem>& request);

/// The same of the older kernels, in which all warps copy and multiply.
std::vector<GemmKernel> multistage_cublas_kernels(const Request<GemmProblem>& request, MatrixPath path,
                                                  int alignment_bytes);

/// The plan of the fastest of these kernels. One that splits k has to win by its family's `split_gain_needed`.
Lowered fastest_of(const std::vector<GemmKernel>& kernels, const Request<GemmProblem>& request,
                   const GemmPricing& pricing = lower_gemm);

/// A tile and a number of splits, with a time in cycles that is good enough to draw up a short list.
struct TileChoice {
  int tile_m = 0;
  int tile_n = 0;
  int splits = 1;
  Cycles rough_cycles = 0;
  int entry = 0;  ///< among the candidates
};

/// Keeps the most promising of the tiles that it is shown, each with the splits that help to fill the GPU.
class ShortList {
 public:
  ShortList(const Request<GemmProblem>& request, MatrixPath path, const Tuning& tuning);

  void consider(int tile_m, int tile_n, int tile_k, int entry = 0);
  const std::vector<TileChoice>& choices() const { return choices_; }

 private:
  void add(const TileChoice& choice);

  const Request<GemmProblem>& request_;
  double split_handicap_;
  double cycles_per_product_;
  double cycles_per_element_;        ///< of the math's type, loaded by one SM
  double b_share_;                   ///< of that, for an element of B
  std::vector<TileChoice> choices_;  ///< best first
};

/// The plan of the fastest candidate for the GPU, the type and the alignment. Warnings name the library.
Lowered lower_from_candidates(std::string_view library, MatrixPath path, const Request<GemmProblem>& request,
                              const GemmPricing& pricing = lower_gemm);

/// Kernels of the same kind as the library's usual one.
ScheduleSpace space_around(const Lowered& usual, const Request<GemmProblem>& request);

}  // namespace tilecast
