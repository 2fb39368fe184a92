#include <algorithm>
#include <array>
#include <bit>
#include <span>

#include "model/plan/occupancy.hpp"
#include "ops/gemm/cublas.hpp"
#include "ops/gemm/cublas_heuristic.hpp"

// The candidates follow the names of the kernels that cuBLAS 13 launches.
namespace tilecast {
namespace {

struct Entry {
  int tile_m;
  int tile_n;
  int step_bytes;
  int stages;
  int warps;
  int registers = 0;  ///< as the profiler shows them, if it has
};

constexpr std::array tensor_candidates{
    Entry{256, 128, 128, 3, 8}, Entry{128, 256, 128, 3, 8}, Entry{256, 128, 64, 3, 8}, Entry{128, 128, 64, 5, 4},
    Entry{256, 64, 64, 4, 4},   Entry{64, 256, 64, 4, 4},   Entry{128, 64, 128, 3, 4}, Entry{64, 128, 128, 3, 4},
    Entry{64, 64, 128, 5, 4},   Entry{32, 32, 256, 2, 4},   Entry{16, 16, 256, 2, 1},
};
constexpr std::array tf32_candidates{
    Entry{128, 128, 64, 4, 4, 216}, Entry{64, 256, 64, 4, 4, 214}, Entry{64, 128, 128, 6, 4, 163},
    Entry{128, 64, 128, 3, 4, 168}, Entry{64, 128, 64, 6, 4, 140}, Entry{64, 64, 128, 6, 4, 90},
    Entry{64, 64, 64, 6, 4, 88},
};
constexpr std::array unaligned_candidates{
    Entry{128, 256, 128, 3, 8, 222}, Entry{256, 128, 128, 3, 8, 226}, Entry{128, 256, 64, 3, 8, 213},
    Entry{128, 128, 128, 3, 4, 234}, Entry{64, 128, 128, 3, 4, 154},  Entry{64, 64, 64, 6, 4, 88},
    Entry{32, 32, 256, 2, 4, 80},    Entry{32, 32, 128, 2, 4, 80},    Entry{64, 128, 128, 6, 4, 156},
    Entry{64, 64, 128, 6, 4, 102},
};
constexpr std::array int8_candidates{
    Entry{256, 128, 128, 3, 8, 230},
    Entry{128, 128, 128, 5, 4, 234},
    Entry{64, 128, 128, 3, 4, 150},
    Entry{64, 64, 128, 6, 4, 95},
};
// Without asynchronous copies, or with 2-byte alignment, operands go through registers into a double buffer.
constexpr std::array register_candidates{
    Entry{128, 256, 64, 2, 8, 229},
    Entry{128, 128, 64, 2, 4, 254},
    Entry{64, 64, 64, 2, 4, 96},
    Entry{32, 32, 128, 2, 4, 128},
};
constexpr std::array fma_candidates{
    Entry{128, 256, 32, 4, 8, 202}, Entry{128, 128, 32, 3, 4, 255}, Entry{64, 256, 32, 3, 4, 255},
    Entry{128, 64, 32, 3, 4, 168},  Entry{64, 128, 32, 3, 4, 168},  Entry{64, 64, 32, 3, 4, 128},
    Entry{32, 32, 32, 3, 2, 80},
};
constexpr Entry batched_fma_candidate{128, 128, 32, 3, 4, 255};  // before Hopper, however small the matrices
constexpr std::array fp64_candidates{
    Entry{128, 128, 128, 3, 8}, Entry{128, 64, 128, 3, 4}, Entry{64, 128, 128, 3, 4},
    Entry{64, 64, 128, 4, 4},   Entry{32, 64, 256, 3, 4},  Entry{32, 32, 256, 5, 4},
};

constexpr int shortest_multistage_step = 64;  // bytes, for a k that is shorter than the usual step
constexpr int multistage_group_m = 8;
constexpr int shortest_split = 64;   // elements of k
constexpr double replay_cost = 0.5;  // hand-set: of a further pass of a plain load, in passes of shared memory
constexpr int multistage_spare_registers = 24;    // hand-set
constexpr int multistage_address_registers = 40;  // hand-set: as the profiler shows for tiles from 64x64 to 256x128

bool is_integer(DType type) { return facts(type).product == DType::int32; }

/// The library picks its integer kernels by thresholds on k and on the results for each SM.
const Entry& int8_pick(const Request<GemmProblem>& request) {
  constexpr double few_results = 5100;    // hand-set
  constexpr double many_results = 56000;  // hand-set
  constexpr Count long_k = 3808;          // hand-set
  const GemmProblem& problem = request.problem;
  const double results = 1.0 * problem.batch * problem.m * problem.n / request.hardware.sm.count;
  const auto& [largest, square, usual, smallest] = int8_candidates;
  if (results < few_results) return smallest;
  if (problem.k < long_k) return usual;
  if (results > many_results) return largest;
  return problem.k < 2 * long_k ? usual : square;
}

struct Candidates {
  std::string_view family;
  std::string_view rule;
  std::span<const Entry> entries;
  int vector_bytes = widest_access_bytes;
  bool splits = true;
};

Candidates candidates_for(const Request<GemmProblem>& request, MatrixPath path, int alignment_bytes, bool only_pick) {
  const DType type = request.problem.dtype;
  const int element = std::max(static_cast<int>(element_bytes(type)), 1);
  const bool copies = request.hardware.shared.async_copy;
  const std::string_view usual = "cublas.pick.multistage";
  if (type == DType::fp64)
    return {path == MatrixPath::fma ? "cublas.fma" : "cublas.multistage.fp64", usual, fp64_candidates};
  if (path == MatrixPath::fma) {
    if (request.hardware.shared.bulk_copy) return {"cublas.fma", "cublas.pick.fma", fma_candidates};
    Candidates older{"cublas.fma.older", "cublas.pick.fma", fma_candidates};
    older.splits = request.problem.batch == 1;
    if (!older.splits && !request.pinned.tile_m && !request.pinned.tile_n) older.entries = {&batched_fma_candidate, 1};
    return older;
  }
  if (alignment_bytes < register_bytes)
    return {"cublas.unaligned.registers", "cublas.pick.registers", std::span(register_candidates).first<3>(), element};
  if (alignment_bytes < widest_access_bytes) {
    return {"cublas.unaligned", "cublas.pick.unaligned",
            copies ? std::span<const Entry>(unaligned_candidates) : register_candidates, register_bytes};
  }
  if (!copies) return {"cublas.multistage", usual, register_candidates};
  if (type == DType::tf32) return {"cublas.multistage.tf32", usual, tf32_candidates};
  if (!is_integer(type)) return {"cublas.multistage", usual, tensor_candidates};
  Candidates integer{.family = "cublas.multistage.int8", .rule = usual, .entries = int8_candidates};
  if (only_pick && !request.pinned.tile_m && !request.pinned.tile_n) integer.entries = {&int8_pick(request), 1};
  return integer;
}

/// Each lane owns 16 bytes of a row and loads them piece by piece, so a request takes one word in four of several rows.
/// The pitch decides how many of those words lie in one bank of L1.
int bank_passes(Count pitch, Bytes row_bytes) {
  const int lanes = std::clamp(static_cast<int>(row_bytes) / widest_access_bytes, 1, line_bytes / widest_access_bytes);
  std::array<int, line_bytes / register_bytes> words{};
  for (int lane = 0; lane < warp_threads; ++lane)
    ++words[(lane / lanes * (pitch % line_bytes) + Count{lane % lanes} * widest_access_bytes) % line_bytes /
            register_bytes];
  return std::ranges::max(words);
}

/// The further passes of a step's narrow loads. Those of `cp.async` meet in the banks of shared memory, whatever the
/// pitch.
double bank_conflicts(const GemmKernel& kernel, const GemmProblem& problem) {
  const Bytes element = element_bytes(problem.dtype);
  const GemmPitches pitch = pitches(problem);
  const auto passes = [&](int side, bool along_k, Count row_pitch) {
    const double further = kernel.copy == CopyPath::asynchronous
                               ? 1.0 * widest_access_bytes / register_bytes - 1
                               : replay_cost * (bank_passes(row_pitch, element * (along_k ? kernel.tile_k : side)) - 1);
    return further * element * side * kernel.tile_k / kernel.vector_bytes / kernel.threads;
  };
  return passes(kernel.tile_m, a_runs_along_k(problem.layout), pitch.a) +
         passes(kernel.tile_n, b_runs_along_k(problem.layout), pitch.b);
}

/// The entry with whatever the schedule pins.
struct Block {
  Block(const Entry& entry, const Request<GemmProblem>& request)
      : tile_m(request.pinned.tile_m.value_or(entry.tile_m)),
        tile_n(request.pinned.tile_n.value_or(entry.tile_n)),
        warps(request.pinned.warps.value_or(entry.warps)) {
    const GemmProblem& problem = request.problem;
    const Bytes element = element_bytes(problem.dtype);
    const Bytes whole_k = static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>(problem.k))) * element;
    tile_k = request.pinned.tile_k.value_or(
        std::min<Bytes>(entry.step_bytes, std::max<Bytes>(whole_k, shortest_multistage_step)) / element);
    const Count stage = stage_bytes(tile_m, tile_n, tile_k, problem);
    stages = request.pinned.stages.value_or(
        std::clamp<Count>(request.hardware.shared.max_block_bytes / stage, 2, entry.stages));
    shared_bytes = stages * stage;

    const double results = (problem.dtype == DType::fp64 ? 2.0 : 1.0) * tile_m * tile_n / warps / warp_threads;
    registers = {1.0 * entry.registers, results + multistage_spare_registers};
    if (entry.registers > 0 && tile_m == entry.tile_m && tile_n == entry.tile_n && warps == entry.warps) return;
    // Two sets of fragments are live: one that is multiplied, and the next.
    const double fragments =
        2 * warp_operand_reads(tile_m, tile_n, warps) / warps * sector_bytes / register_bytes / warp_threads;
    registers.wanted = results + fragments + multistage_address_registers;
  }

  int on_an_sm(const Hardware& hardware) const {
    const int threads = warps * warp_threads;
    const int allocated = std::min(registers.asked(), register_limit(threads, hardware));
    return std::max(occupancy({threads, allocated, shared_bytes}, hardware).blocks_per_sm, 1);
  }

  int tile_m;
  int tile_n;
  int warps;
  int tile_k = 0;
  int stages = 0;
  Count shared_bytes = 0;
  RegisterNeeds registers;
};

}  // namespace

std::vector<GemmKernel> multistage_cublas_kernels(const Request<GemmProblem>& request, MatrixPath path,
                                                  int alignment_bytes, std::size_t most) {
  const GemmProblem& problem = request.problem;
  const Schedule& pinned = request.pinned;
  const Candidates candidates = candidates_for(request, path, alignment_bytes, most == 1);
  const auto has_pinned_tile = [&](const Entry& entry) {
    return pinned.tile_m.value_or(entry.tile_m) == entry.tile_m && pinned.tile_n.value_or(entry.tile_n) == entry.tile_n;
  };

  const bool splits = candidates.splits && !is_integer(problem.dtype);
  const GridRules grid{splits ? std::min<Count>(problem.k / shortest_split, request.hardware.sm.count) : 1, false,
                       pads_its_grid(candidates.family)};
  ShortList list(request, path, candidates.rule, grid, most);
  const bool is_candidate_tile = std::ranges::any_of(candidates.entries, has_pinned_tile);
  for (int index = 0; index < std::ssize(candidates.entries); ++index) {
    const Entry& entry = candidates.entries[index];
    if (is_candidate_tile ? !has_pinned_tile(entry) : entry.warps == 1) continue;
    const Block block(entry, request);
    list.consider({block.tile_m, block.tile_n, block.tile_k, block.on_an_sm(request.hardware), true, index});
  }

  const bool asynchronous = request.hardware.shared.async_copy && candidates.vector_bytes >= register_bytes;
  std::vector<GemmKernel> kernels;
  kernels.reserve(list.choices().size());
  for (const TileChoice& tile : list.choices()) {
    const Entry& entry = candidates.entries[tile.entry];
    const Block block(entry, request);
    // The smallest aligned tiles are wmma kernels, which have no asynchronous copies.
    const bool through_registers =
        !asynchronous || (entry.stages == 2 && block.stages == 2 && block.tile_m == entry.tile_m &&
                          block.tile_n == entry.tile_n && candidates.vector_bytes == widest_access_bytes);
    kernels.push_back({.family = candidates.family,
                       .code = path == MatrixPath::fma ? "gemm_simt" : "gemm_mma",
                       .tile_m = block.tile_m,
                       .tile_n = block.tile_n,
                       .tile_k = block.tile_k,
                       .stages = block.stages,
                       .warps = block.warps,
                       .group_m = pinned.group_m.value_or(multistage_group_m),
                       .splits = tile.splits,
                       .path = path,
                       .copy = through_registers ? CopyPath::prefetched : CopyPath::asynchronous,
                       .vector_bytes = candidates.vector_bytes,
                       .store_vector_bytes = candidates.vector_bytes,
                       .walks_pointers = path == MatrixPath::fma,
                       .staging = {.alu = request.fitted[candidates.family].step_ops},
                       .threads = block.warps * warp_threads,
                       .shared_bytes = block.shared_bytes,
                       .registers = block.registers});
    GemmKernel& kernel = kernels.back();
    if (kernel.vector_bytes < widest_access_bytes) kernel.staging.wavefronts = bank_conflicts(kernel, problem);
  }
  return kernels;
}

}  // namespace tilecast
