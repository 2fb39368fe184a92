#pragma once

#include <optional>
#include <string_view>

#include "ops/gemm/dimensions.hpp"
#include "ops/gemm/implementations.hpp"
#include "ops/gemm/storage.hpp"
#include "ops/request.hpp"
#include "ops/shared/parts.hpp"

namespace tilecast {

inline constexpr double loads_in_a_round = 8;  ///< that a thread issues into registers before it waits for the first

/// How operand tiles get from global to shared memory.
enum class CopyPath {
  registers,  ///< each thread loads a few elements at a time, waits for them, and stores them
  threads,    ///< each thread copies a few vectors, and works while they come
  bulk,       ///< a copy engine moves whole tiles for a producer warp
};

/// A tiled GEMM kernel, as an implementation has built it.
struct GemmKernel {
  std::string_view family;
  int tile_m = 0;
  int tile_n = 0;
  int tile_k = 0;
  int slots = 1;  ///< K steps whose operands can be on their way or in use at once
  int warps = 4;  ///< that multiply
  int group_m = 1;
  bool rasters_along_n = false;  ///< `group_m` tiles along n run together, rather than along m
  Cluster cluster;
  int splits = 1;
  MatrixPath path = MatrixPath::mma;
  std::optional<DType> math;  ///< that the operands are widened to
  CopyPath copy = CopyPath::threads;
  int vector_bytes = widest_access_bytes;
  int store_vector_bytes = widest_access_bytes;
  bool persistent = false;
  bool hidden_epilogue = false;  ///< two consumers ping-pong, so that one's epilogue runs beside the other's loop
  double operand_reads = 0;      ///< rows of `tile_k` elements read from shared memory in a step
  double early_copy_scale = 1;   ///< of the family's `early_copy_share`
  double fill_passes = 1;        ///< through shared memory, to write a stage
  double instructions = 0;       ///< instructions that have to follow one another in a step
  PricedWork staging;            ///< further work of a step, to get the operands into the instruction's form
  int threads = 0;
  Count shared_bytes = 0;
  Count tensor_columns = 0;  ///< if it takes more than its accumulators fill
  Registers registers;
};

constexpr bool a_runs_along_k(Layout layout) { return layout == Layout::nn || layout == Layout::nt; }
constexpr bool b_runs_along_k(Layout layout) { return layout == Layout::nt || layout == Layout::tt; }

/// The bytes from one row of A, B and C to the next.
struct GemmPitches {
  Count a = 0;
  Count b = 0;
  Count c = 0;
};

GemmPitches pitches(const GemmProblem& problem);

/// The bytes of one step's tiles of A and B.
Count stage_bytes(int tile_m, int tile_n, int tile_k, DType type);

/// The same as the problem stores them, with scales, indices and narrow weights.
Count stage_bytes(int tile_m, int tile_n, int tile_k, const GemmProblem& problem);

/// `operand_reads` when each warp loads the fragments of its own part of the tile, and the parts are nearly square.
double warp_operand_reads(int tile_m, int tile_n, int warps);

/// The plan of a kernel. Its schedule has all that the kernel says, and is for the implementation to complete.
PricedPlan lower_gemm(const GemmKernel& kernel, const Request<GemmProblem>& request);

}  // namespace tilecast
