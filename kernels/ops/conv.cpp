// Our three convolutions: their variants, buffers and launches.
#include <algorithm>
#include <cmath>

#include "kernels/ops/chain.hpp"
#include "kernels/ops/epilogue.hpp"
#include "kernels/ops/gemm.hpp"
#include "kernels/ops/image_matrix.hpp"
#include "ops/conv/geometry.hpp"

namespace tilecast {
namespace {

struct ConvCase : FusedCase<ConvProblem> {
  OwnConv kernel;
  GemmTiling tiling;
};

ConvProblem read_problem(const CaseFields& fields) {
  const int filter = fields.number("filter");
  return {.dtype = fields.dtype("dtype"),
          .batch = fields.number("batch", 1),
          .in_channels = fields.number("in_channels"),
          .out_channels = fields.number("out_channels"),
          .height = fields.number("height"),
          .width = fields.number("width"),
          .filter = filter,
          .stride = fields.number("stride", 1),
          .pad = fields.number("pad", filter / 2, 0)};
}

/// The kernels hold a row and a column in one word, and other places in one word each.
std::string_view size_objection(const ConvCase& asked) {
  const ConvProblem& conv = asked.fused;
  if (std::max({conv.height + 2 * padding(conv), conv.width + 2 * padding(conv), conv.stride}) >
      ImageMatrix::longest_side)
    return "the padded image's sides and the stride must be at most 16383";
  if (conv_shape(asked.whole).pixels == 0)
    return "the filter is larger than the padded image, or leaves maxpool no window";
  const ConvShape shape = conv_shape(conv);
  if (std::max(shape.pixels, shape.depth) > CaseFields::largest)
    return "the output pixels and the weights of a filter must each be at most 2^28";
  if (1.0 * conv.batch * conv.height * conv.width * conv.in_channels >= 0x1p32 ||
      conv.out_channels * shape.depth >= max_dimension)
    return "the images must have under 2^32 elements, and the filters under 2^31";
  const Count chunks = shape.pixels * ceil_div(shape.depth * whole_bytes(conv.dtype), chunk_bytes);
  return asked.kernel == OwnConv::im2col && chunks >= max_dimension / 2 ? "the expanded matrix must be under 16 GiB"
                                                                        : "";
}

ConvCase read_own_conv(const CaseFields& fields) {
  const auto kernel = static_cast<OwnConv>(fields.choice("impl", {"direct", "im2col", "implicit"}));
  const ConvProblem problem = read_problem(fields);
  GemmTiling tiling = read_gemm_tiling(fields, default_conv_tiling(kernel, problem.dtype));
  if (kernel == OwnConv::direct) tiling.warps = fields.number("warps", tiling.tile_m / patch_pixels);
  refuse_if(conv_objection(kernel, problem, tiling));
  const ConvCase asked{read_epilogue(fields, problem), kernel, tiling};
  refuse_if(size_objection(asked));
  return asked;
}

/// In `data`, here and below, A is the images and B the filters. Only its pointers are read.
GemmArguments conv_gemm_arguments(const GemmProblem& matmul, const GemmTiling& tiling, const GemmArguments& data) {
  GemmArguments arguments = gemm_arguments(matmul, tiling);
  arguments.a = data.a;
  arguments.b = data.b;
  arguments.c = data.c;
  arguments.bias = data.bias;
  return arguments;
}

Program direct_program(const ConvProblem& conv, const GemmTiling& tiling) {
  const DirectGeometry block = direct_geometry(conv, tiling);
  return with_chain({"conv_direct.cu",
                     {{"TYPE", static_cast<int>(conv.dtype)},
                      {"OUT_TYPE", static_cast<int>(output_type(conv))},
                      {"TILE_N", tiling.tile_n},
                      {"TILE_K", tiling.tile_k},
                      {"STAGES", tiling.stages},
                      {"THREADS", block.threads},
                      {"MIN_BLOCKS", blocks_by_registers(block.register_cap, block.threads)},
                      {"COPY_BYTES", block.copy_bytes},
                      {"VECTOR_STORES", conv.out_channels % 4 == 0}}},
                    conv.chain);
}

Call direct_call(Testbed& testbed, const ConvProblem& conv, const GemmTiling& tiling, const GemmArguments& data) {
  const DirectGeometry block = direct_geometry(conv, tiling);
  const auto shared_bytes = static_cast<int>(std::min(block.shared_bytes, max_dimension - 1));
  require_shared_bytes(testbed.gpu, shared_bytes);
  const Count column_tiles = ceil_div(conv.out_channels, tiling.tile_n);
  const ImageMatrix image = image_matrix(conv, data.a);
  const DirectArguments arguments{.filters = data.b,
                                  .bias = data.bias,
                                  .out = data.c,
                                  .column_tiles = Divisor::of(column_tiles),
                                  .patches_down = Divisor::of(block.patches_down),
                                  .patches_across = Divisor::of(block.patches_across),
                                  .patches = static_cast<unsigned>(block.patches),
                                  .out_channels = static_cast<unsigned>(conv.out_channels),
                                  .spacing = Divisor::of(block.spacing),
                                  .window_width = Divisor::of(block.window_width),
                                  .window_pixels = static_cast<unsigned>(block.window_pixels)};
  const LaunchShape shape{ceil_div(block.patches, tiling.warps) * column_tiles, block.threads, shared_bytes};
  const DeviceKernel convolve = testbed.gpu.kernel(direct_program(conv, tiling), "conv_direct");
  return [=] { convolve.launch(shape, image, arguments); };
}

Program implicit_program(const ConvProblem& conv, const GemmTiling& tiling) {
  const GemmGeometry block = implicit_geometry(conv, tiling);
  Program program = gemm_program(OwnGemm::mma, as_gemm(conv), tiling, conv.out_channels);
  program.file = "conv_implicit.cu";
  program.defines["COPY_BYTES"] = block.copy_bytes;
  program.defines["MIN_BLOCKS"] = blocks_by_registers(block.register_cap, block.threads);
  program.defines["POOLED"] = has_pool(conv.chain);
  return program;
}

Call implicit_call(Testbed& testbed, const ConvProblem& conv, const GemmTiling& tiling, const GemmArguments& data) {
  const GemmProblem matmul = as_gemm(conv);
  const ImageMatrix image = image_matrix(conv, data.a);
  const LaunchShape shape = gemm_launch_shape(testbed.gpu, OwnGemm::mma, matmul, tiling);
  const DeviceKernel convolve = testbed.gpu.kernel(implicit_program(conv, tiling), "conv_implicit");
  return with_reduction(
      testbed, matmul, conv_gemm_arguments(matmul, tiling, data),
      [&](const GemmArguments& gemm) -> Call { return [=] { convolve.launch(shape, gemm, image); }; });
}

Program expand_program(const ConvProblem& conv) {
  return {"conv_expand.cu",
          {{"SIZE", whole_bytes(conv.dtype)},
           {"COPY_BYTES", gemm_copy_bytes(pixel_gemm(conv))},
           {"POOLED", has_pool(conv.chain)},
           {"THREADS", expand_threads},
           {"CHUNKS", expand_chunks}}};
}

/// Leaves `data` pointing to the expanded matrix.
Call expand_call(Testbed& testbed, const ConvProblem& conv, const void*& data) {
  const GemmProblem matmul = expanded_gemm(conv);
  const ImageMatrix image = image_matrix(conv, data);
  void* matrix = testbed.memory.poisoned(conv.dtype, matmul.m * matmul.k);
  data = matrix;
  const Count row_chunks = matmul.k * whole_bytes(conv.dtype) / chunk_bytes;
  const LaunchShape shape{ceil_div(matmul.m * row_chunks, Count{expand_threads} * expand_chunks), expand_threads};
  const DeviceKernel expand = testbed.gpu.kernel(expand_program(conv), "conv_expand");
  const auto columns = static_cast<unsigned>(conv_shape(conv).depth);
  return [=] { expand.launch(shape, image, columns, Divisor::of(row_chunks), matrix); };
}

Call im2col_call(Testbed& testbed, const ConvProblem& conv, const GemmTiling& tiling, GemmArguments data) {
  const GemmProblem matmul = expanded_gemm(conv);
  const Call pad_filters = pads_filters(conv) ? expand_call(testbed, filters_as_image(conv), data.b) : [] {};
  const Call expand = expand_call(testbed, conv, data.a);
  const Call multiply = with_reduction(
      testbed, matmul, conv_gemm_arguments(matmul, tiling, data),
      [&](const GemmArguments& gemm) { return gemm_call(testbed.gpu, OwnGemm::mma, matmul, tiling, gemm); });
  return [=] {
    pad_filters();
    expand();
    multiply();
  };
}

std::vector<Program> own_conv_programs(const CaseFields& fields) {
  const ConvCase asked = read_own_conv(fields);
  const ConvProblem& conv = asked.fused;
  std::vector<Program> all;
  if (asked.kernel == OwnConv::im2col) {
    all = {gemm_program(OwnGemm::mma, expanded_gemm(conv), asked.tiling, conv.out_channels), expand_program(conv)};
    if (pads_filters(conv)) all.push_back(expand_program(filters_as_image(conv)));
  } else {
    all = {(asked.kernel == OwnConv::direct ? direct_program : implicit_program)(conv, asked.tiling)};
  }
  if (asked.tiling.splits > 1) all.push_back(reduce_program(as_gemm(conv)));
  all.push_back({"conv_reference.cu"});
  return with_programs_apart(asked, all);
}

Workload make_own_conv(Testbed& testbed, const CaseFields& fields) {
  const ConvCase asked = read_own_conv(fields);
  const ConvProblem& conv = asked.whole;
  const ConvShape shape = conv_shape(conv);
  const DType out_type = output_type(conv);
  const Count outputs = shape.pixels / (has_pool(conv.chain) ? pool_window : 1) * conv.out_channels;
  const auto inputs = testbed.memory.operands(conv.dtype, {conv.batch * conv.height * conv.width * conv.in_channels,
                                                           conv.out_channels * shape.depth, conv.out_channels});
  const GemmArguments data{
      .a = inputs[0], .b = inputs[1], .c = testbed.memory.poisoned(out_type, outputs), .bias = inputs[2]};

  const Call call = with_launches_apart(testbed, asked, data, [&](const GemmArguments& own) {
    if (asked.kernel == OwnConv::im2col) return im2col_call(testbed, asked.fused, asked.tiling, own);
    return (asked.kernel == OwnConv::direct ? direct_call : implicit_call)(testbed, asked.fused, asked.tiling, own);
  });
  const auto verify = [=, &testbed] {
    const Count samples = std::min(outputs, reference_samples);
    const auto pool = static_cast<int>(std::ranges::find(conv.chain, Op::maxpool) - conv.chain.begin());
    const auto reference = [&](OutputSample* pairs) {
      testbed.gpu.kernel({"conv_reference.cu"}, "conv_reference")
          .launch({samples}, image_matrix(conv, data.a), data.b, data.bias, data.c, outputs,
                  static_cast<int>(conv.out_channels), conv.dtype, out_type, chain_code(conv.chain), pool, pairs);
    };
    return verify_output(testbed, {data.c, out_type, outputs}, samples, reference,
                         gemm_tolerance(conv.dtype, out_type, shape.depth));
  };
  return {call, verify};
}

}  // namespace

extern const WorkloadMaker own_conv_maker{own_conv_programs, make_own_conv, true};

}  // namespace tilecast
