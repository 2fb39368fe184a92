#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "ops/gemm/cublas.hpp"

// The candidates follow the names of the kernels that cuBLAS 13 launches.
namespace tilecast {
namespace {

struct Entry {
  int tile_m;
  int tile_n;
  int step_bytes;
  int stages;
  int warps;
};

constexpr std::array tensor_candidates{
    Entry{256, 128, 128, 3, 8}, Entry{128, 256, 128, 3, 8}, Entry{256, 128, 64, 3, 8}, Entry{128, 128, 64, 5, 4},
    Entry{256, 64, 64, 4, 4},   Entry{64, 256, 64, 4, 4},   Entry{128, 64, 128, 3, 4}, Entry{64, 128, 128, 3, 4},
    Entry{64, 64, 128, 5, 4},   Entry{32, 32, 256, 2, 4},   Entry{16, 64, 256, 3, 4},
};
constexpr std::array int8_candidates{
    Entry{256, 128, 128, 3, 8},
    Entry{128, 128, 128, 5, 4},
    Entry{64, 128, 128, 3, 4},
    Entry{64, 64, 128, 6, 4},
};
// Without asynchronous copies, or with 2-byte alignment, operands go through registers into a double buffer.
constexpr std::array register_candidates{
    Entry{128, 256, 64, 2, 8},
    Entry{128, 128, 64, 2, 4},
    Entry{64, 64, 64, 2, 4},
    Entry{32, 32, 128, 2, 4},
};
constexpr std::array fma_candidates{
    Entry{128, 256, 32, 3, 8}, Entry{128, 128, 32, 3, 4}, Entry{256, 64, 32, 3, 4},
    Entry{64, 256, 32, 3, 4},  Entry{128, 64, 32, 3, 4},  Entry{64, 128, 32, 3, 4},
    Entry{64, 64, 32, 3, 4},   Entry{32, 64, 32, 3, 2},   Entry{32, 32, 32, 3, 2},
};
constexpr std::array fp64_candidates{
    Entry{128, 128, 128, 3, 8}, Entry{128, 64, 128, 3, 4}, Entry{64, 128, 128, 3, 4},
    Entry{64, 64, 128, 4, 4},   Entry{32, 64, 256, 3, 4},  Entry{32, 32, 256, 5, 4},
};

constexpr int shortest_multistage_step = 64;  // bytes, for a k that is shorter than the usual step
constexpr int multistage_group_m = 8;
constexpr int multistage_spare_registers = 24;    // hand-set
constexpr int multistage_address_registers = 40;  // hand-set: as the profiler shows for tiles from 64x64 to 256x128

bool is_integer(DType type) { return facts(type).product == DType::int32; }

struct Candidates {
  std::string_view family;
  std::span<const Entry> entries;
  int vector_bytes = widest_access_bytes;
};

Candidates candidates_for(const Request<GemmProblem>& request, MatrixPath path, int alignment_bytes) {
  const DType type = request.problem.dtype;
  const int element = std::max(static_cast<int>(element_bytes(type)), 1);
  if (path == MatrixPath::fma)
    return {"cublas.fma", type == DType::fp64 ? std::span<const Entry>(fp64_candidates) : fma_candidates};
  if (type == DType::fp64) return {"cublas.multistage.fp64", fp64_candidates};
  if (alignment_bytes < register_bytes) return {"cublas.unaligned.registers", register_candidates, element};
  if (alignment_bytes < widest_access_bytes) {
    return {"cublas.unaligned",
            request.hardware.shared.async_copy ? std::span<const Entry>(tensor_candidates) : register_candidates,
            register_bytes};
  }
  if (!request.hardware.shared.async_copy) return {"cublas.multistage", register_candidates};
  if (type == DType::tf32) return {"cublas.multistage.tf32", tensor_candidates};
  return is_integer(type) ? Candidates{"cublas.multistage.int8", int8_candidates}
                          : Candidates{"cublas.multistage", tensor_candidates};
}

}  // namespace

std::vector<GemmKernel> multistage_cublas_kernels(const Request<GemmProblem>& request, MatrixPath path,
                                                  int alignment_bytes) {
  const GemmProblem& problem = request.problem;
  const Schedule& pinned = request.pinned;
  const Candidates candidates = candidates_for(request, path, alignment_bytes);
  const Tuning& tuning = request.fitted[candidates.family];
  const auto tile_k_of = [&](const Entry& entry) {
    const auto whole_k =
        static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>(problem.k))) * element_bytes(problem.dtype);
    const Bytes step = std::min<Bytes>(entry.step_bytes, std::max<Bytes>(whole_k, shortest_multistage_step));
    return pinned.tile_k.value_or(step / element_bytes(problem.dtype));
  };
  const auto has_pinned_tile = [&](const Entry& entry) {
    return pinned.tile_m.value_or(entry.tile_m) == entry.tile_m && pinned.tile_n.value_or(entry.tile_n) == entry.tile_n;
  };

  // The integer kernels cannot split k.
  Schedule unsplit = pinned;
  if (is_integer(problem.dtype)) unsplit.splits = pinned.splits.value_or(1);
  const Request listed{problem, unsplit, request.hardware, request.fitted};
  ShortList list(listed, path, tuning);
  const bool is_candidate_tile = std::ranges::any_of(candidates.entries, has_pinned_tile);
  for (int index = 0; index < std::ssize(candidates.entries); ++index) {
    const Entry& entry = candidates.entries[index];
    if (is_candidate_tile && !has_pinned_tile(entry)) continue;
    list.consider(pinned.tile_m.value_or(entry.tile_m), pinned.tile_n.value_or(entry.tile_n), tile_k_of(entry), index);
  }

  std::vector<GemmKernel> kernels;
  kernels.reserve(list.choices().size());
  for (const TileChoice& tile : list.choices()) {
    const Entry& entry = candidates.entries[tile.entry];
    const Count stage = stage_bytes(tile.tile_m, tile.tile_n, tile_k_of(entry), problem);
    const int warps = pinned.warps.value_or(entry.warps);
    GemmKernel kernel{
        .family = candidates.family,
        .code = path == MatrixPath::fma ? "gemm_simt" : "gemm_mma",
        .tile_m = tile.tile_m,
        .tile_n = tile.tile_n,
        .tile_k = tile_k_of(entry),
        .stages =
            pinned.stages.value_or(std::clamp<Count>(request.hardware.shared.max_block_bytes / stage, 2, entry.stages)),
        .warps = warps,
        .group_m = pinned.group_m.value_or(multistage_group_m),
        .splits = tile.splits,
        .path = path,
        .copy = request.hardware.shared.async_copy && candidates.vector_bytes >= register_bytes ? CopyPath::asynchronous
                                                                                                : CopyPath::prefetched,
        .vector_bytes = candidates.vector_bytes,
        .store_vector_bytes = candidates.vector_bytes,
        .threads = warps * warp_threads};
    kernel.shared_bytes = kernel.stages * stage;
    const double results = (problem.dtype == DType::fp64 ? 2.0 : 1.0) * tile.tile_m * tile.tile_n / kernel.threads;
    // Two sets of fragments are live: one that is multiplied, and the next.
    const double fragments =
        2 * warp_operand_reads(tile.tile_m, tile.tile_n, warps) / warps * sector_bytes / register_bytes / warp_threads;
    kernel.registers = {results + fragments + multistage_address_registers, results + multistage_spare_registers};
    kernels.push_back(kernel);
  }
  return kernels;
}

}  // namespace tilecast
