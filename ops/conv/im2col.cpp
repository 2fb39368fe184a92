#include <algorithm>
#include <cmath>
#include <utility>

#include "ops/conv/own.hpp"
#include "ops/gemm/mma.hpp"

// Our convolution that writes out the matrix A, and hands it to the `mma` GEMM.
namespace tilecast {
namespace {

/// Puts first the launch that expands the images `source` into the array `matrix`. A block writes a run of chunks, and
/// reads the pixels under it as often as the filter's places overlap.
void add_expansion(const ConvProblem& conv, const std::string& source, const std::string& matrix,
                   const InstructionCounts& counts, Plan& plan) {
  const CompiledCode& code = counts["conv_expand"];
  const GemmProblem matmul = expanded_gemm(conv);
  const int chunk = chunk_bytes / whole_bytes(conv.dtype);
  const Side run = tiled(Count{expand_threads} * expand_chunks * chunk, Affine::x);
  const Count blocks = ceil_div(matmul.m * matmul.k, run.size);
  plan.arrays.push_back(image_array(source, conv));
  plan.arrays.push_back(array_of(matrix + "_flat", conv.dtype, {matmul.m * matmul.k}));
  plan.arrays.back().view_of = matrix;
  const Array& view = plan.arrays.emplace_back(covered_view(source, conv, 1));

  const double rows = 1.0 * matmul.m / blocks;
  const double asked = share_in_the_image(conv) * conv.filter * conv.filter * rows;
  const double distinct = std::min(pixels_under(conv, rows) * std::min(rows, 1.0), asked);
  const Side pixels = spread_over(view.shape.front(), blocks, Affine::x, distinct);
  const int width = gemm_copy_bytes(pixel_gemm(conv));
  const double pieces = 1.0 * chunk_bytes / width;
  Action load{.loads = {{.array = view.name,
                         .box = {pixels, {conv.in_channels}},
                         .width_bytes = width,
                         .passes = std::max(asked / pixels.size, 1.0) * pieces}},
              .work = code("whole_chunk", expand_chunks)};
  if (pieces > 1) {
    // A warp's lanes are a chunk apart. They find each piece with the code that `implicit` has for it.
    const Count span = Count{warp_threads} * chunk;
    load.loads.front().request = {std::max<Count>(span / conv.in_channels, 1), span};
    load.work = code("chunk", expand_chunks) + counts["conv_implicit"]("piece", expand_chunks * pieces);
  }
  Role role{.warps = expand_threads / warp_threads,
            .prologue = {std::move(load), {.stores = {{matrix + "_flat", {run}}}}}};
  plan.launches.insert(plan.launches.begin(),
                       {.name = "expand_" + source, .grid = {{blocks, 1, 1, 1}}, .roles = {std::move(role)}});
}

Lowered lower_im2col(const GemmTiling& tiling, const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  const InstructionCounts& counts = request.fitted.counted;
  const GemmProblem matmul = expanded_gemm(conv);
  Plan plan = mma_plan(matmul, tiling, counts);
  plan.name = "conv_im2col";
  plan.flops = conv_flops(conv);
  add_expansion(conv, "image", "a", counts, plan);
  if (pads_filters(conv)) add_expansion(filters_as_image(conv), "filters", "b", counts, plan);

  const GemmGeometry block = gemm_geometry(OwnGemm::mma, matmul, tiling);
  PlanNotes notes = tensor_conv_notes(frame_of(matmul, tiling), tiling,
                                      gemm_data_registers(OwnGemm::mma, block.warp_m, block.warp_n));
  notes.main_launch = pads_filters(conv) ? 2 : 1;
  return priced(std::move(plan), notes, request);
}

}  // namespace

Lowered lower_im2col_conv(const Request<ConvProblem>& request) {
  return lower_own_conv({OwnConv::im2col, "im2col", tensor_conv_candidates, lower_im2col}, request);
}

}  // namespace tilecast
