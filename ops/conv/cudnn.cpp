#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/plan/occupancy.hpp"
#include "ops/conv/lowering.hpp"
#include "ops/gemm/cublas.hpp"
#include "ops/shared/dimensions.hpp"
#include "ops/shared/stream.hpp"

// cuDNN with its autotuner: the fastest of its candidates, which are implicit GEMMs. They are built as cuBLAS's kernels
// are, and the candidates follow the names of the kernels that cuDNN 9 launches.
namespace tilecast {
namespace {

struct Tile {
  int m;
  int n;
};

constexpr std::array specialised_candidates{Tile{128, 128}, Tile{256, 128}, Tile{128, 256}, Tile{128, 192},
                                            Tile{256, 96},  Tile{256, 64},  Tile{128, 64},  Tile{64, 192},
                                            Tile{64, 128},  Tile{64, 64}};
constexpr int shortest_step_bytes = 64;
constexpr Count first_layer_channels = 4;

/// The image is the matrix A as it stands, and cuDNN hands the GEMM to cuBLAS.
bool is_plain_gemm(const ConvProblem& conv) { return conv.filter == 1 && conv.stride == 1 && padding(conv) == 0; }

Count channels_in(int bytes, DType type) { return static_cast<Count>(bytes / element_bytes(type)); }

/// Only fp16 has kernels for a network's first layer, which run several places of the filter together in a step.
bool is_first_layer(const ConvProblem& conv) {
  return conv.dtype == DType::fp16 && conv.in_channels <= first_layer_channels;
}

/// The other tensor-core kernels move 16 bytes at a time. Channels that do not suit are padded by copies.
ConvProblem with_aligned_channels(ConvProblem conv) {
  conv.in_channels = round_up(
      conv.in_channels, is_first_layer(conv) ? first_layer_channels : channels_in(widest_access_bytes, conv.dtype));
  conv.out_channels = round_up(conv.out_channels, channels_in(widest_access_bytes, output_type(conv)));
  return conv;
}

/// A step takes channels from one place of the filter, so each place is a whole number of steps.
GemmProblem in_whole_steps(const ConvProblem& conv, int tile_k) {
  GemmProblem matmul = as_gemm(conv);
  if (!is_first_layer(conv)) matmul.k = conv.filter * conv.filter * round_up(conv.in_channels, tile_k);
  return matmul;
}

void add_padding_copies(const ConvProblem& aligned, const Request<ConvProblem>& request, PricedPlan& plan) {
  const ConvProblem& conv = request.problem;
  const Tuning& tuning = request.fitted["cudnn.conv.padding"];
  const auto copy = [&](DType type, Bytes from, Bytes to) {
    plan.workspace_bytes += std::max(from, to);
    const auto elements = [&](Bytes size) {
      return static_cast<Count>(std::min<double>(size / element_bytes(type), max_count));
    };
    PricedLaunch launch = stream_launch({.elements = elements(to),
                                         .inputs = {{type, elements(from)}},
                                         .outputs = {{type, elements(to)}},
                                         .each = {tuning.gather_ops},
                                         .code = StreamCode::torch_scalar},
                                        request);
    launch.startup_us = tuning.startup_us;
    return launch;
  };
  const GemmProblem matmul = as_gemm(aligned);
  if (const Bytes results = plan.compulsory_write_bytes; aligned.out_channels != conv.out_channels)
    plan.launches.push_back(copy(output_type(conv), results, results * conv.out_channels / aligned.out_channels));
  std::vector<PricedLaunch> before{copy(conv.dtype, filter_bytes(conv), filter_bytes(aligned))};
  if (aligned.in_channels != conv.in_channels)
    before.push_back(copy(conv.dtype, image_bytes(conv), image_bytes(aligned)));
  plan.launches.insert(plan.launches.begin(), before.begin(), before.end());
  plan.main_launch += static_cast<int>(before.size());

  const Bytes bias = count_inputs(conv.chain, SecondInput::row) > 0 ? element_bytes(output_type(conv)) * matmul.n : 0;
  plan.compulsory_read_bytes = element_bytes(conv.dtype) * matmul.k * (matmul.m + matmul.n) + bias;
  describe_as_convolution(conv, matmul, plan);
  plan.warnings.push_back(fmt::format("cuDNN pads the channels to {} in and {} out; the time includes those copies",
                                      aligned.in_channels, aligned.out_channels));
}

/// The kernels for the FMA units take their channels first, so the images and the results are transposed by copies.
void add_transposing_copies(const Request<ConvProblem>& request, PricedPlan& plan) {
  const Tuning& tuning = request.fitted[plan.family];
  const Bytes images = image_bytes(request.problem);
  plan.launches.insert(plan.launches.begin(), copy_launch(images, tuning));
  plan.launches.push_back(copy_launch(plan.compulsory_write_bytes, tuning));
  plan.workspace_bytes += images + plan.compulsory_write_bytes;
  ++plan.main_launch;
}

class ConvCandidates {
 public:
  explicit ConvCandidates(const Request<ConvProblem>& request) : request_(request), fastest_(request.hardware) {}

  void offer_specialised() {
    const ConvProblem& conv = request_.problem;
    const Count shortest = channels_in(shortest_step_bytes, conv.dtype);
    Schedule pinned = unsplit();
    pinned.tile_k = pinned.tile_k.value_or(ceil_div(conv.in_channels, shortest) % 2 == 0 ? 2 * shortest : shortest);
    const GemmProblem matmul = in_whole_steps(conv, *pinned.tile_k);
    for (const Tile& tile : specialised_candidates) {
      pinned.tile_m = request_.pinned.tile_m.value_or(tile.m);
      pinned.tile_n = request_.pinned.tile_n.value_or(tile.n);
      GemmKernel kernel = specialised_cublas_kernels({matmul, pinned, request_.hardware, request_.fitted}).front();
      kernel.family = "cudnn.conv";
      offer_persistent(kernel, matmul);
      // Reads of the image cost more than those of the filters, so it may pay to share them instead.
      if (!pinned.cluster && kernel.cluster == Cluster{2, 1} && matmul.n > kernel.tile_n) {
        kernel.cluster = {1, 2};
        offer_persistent(kernel, matmul);
      }
      if (request_.pinned.tile_m && request_.pinned.tile_n) break;
    }
  }

  /// With no `family`, they keep the constants of cuBLAS's kernels of their kind.
  void offer_multistage(MatrixPath path, std::string_view family) {
    const GemmProblem matmul = as_gemm(request_.problem);
    const Schedule pinned = unsplit();
    const Request listed{matmul, pinned, request_.hardware, request_.fitted};
    for (GemmKernel& kernel : multistage_cublas_kernels(listed, path, widest_access_bytes)) {
      if (!family.empty()) kernel.family = family;
      offer(lower_implicit_gemm(kernel, in_whole_steps(request_.problem, kernel.tile_k), {}, request_));
    }
  }

  Lowered take() { return fastest_.take(); }

 private:
  Schedule unsplit() const { return overlaid({.splits = 1}, request_.pinned); }

  /// Blocks that have more than one tile each draw them from a counter, which has to be cleared.
  void offer_persistent(const GemmKernel& kernel, const GemmProblem& matmul) {
    PricedPlan plan = lower_implicit_gemm(kernel, matmul, {}, request_);
    PricedLaunch& launch = plan.launches.front();
    if (launch.persistent && launch.grid.tiles() > usable_sms(launch.cluster_blocks, request_.hardware))
      launch.startup_us += request_.fitted[kernel.family].memset_us;
    offer(std::move(plan));
  }

  void offer(PricedPlan plan) {
    if (auto refusal = require_honoured("cudnn", request_.pinned, plan.schedule)) return fastest_.offer(*refusal);
    fastest_.offer(std::move(plan));
  }

  const Request<ConvProblem>& request_;
  Fastest fastest_;
};

Lowered lower_implicit(const Request<ConvProblem>& request, MatrixPath path) {
  const bool from_hopper = path == MatrixPath::async_mma && request.hardware.shared.bulk_copy;
  const bool specialised = from_hopper && !is_first_layer(request.problem);
  ConvCandidates candidates(request);
  if (specialised && request.pinned.specialize.value_or(true)) candidates.offer_specialised();
  if (!specialised || request.pinned.specialize != true)
    candidates.offer_multistage(std::min(path, MatrixPath::mma), from_hopper ? "cudnn.conv.multistage" : "");
  return candidates.take();
}

}  // namespace

Lowered lower_cudnn_conv(const Request<ConvProblem>& request) {
  const ConvProblem& conv = request.problem;
  const auto fastest_or_none = fastest_path(conv.dtype, request.hardware);
  if (const auto* refusal = std::get_if<Refusal>(&fastest_or_none)) return *refusal;
  using enum DType;
  if (auto refusal = require_dtype("cudnn", conv.dtype, {fp64, fp32, tf32, fp16, bf16, fp8, int8})) return *refusal;

  const MatrixPath path = std::get<MatrixPath>(fastest_or_none);
  const ConvProblem aligned = path == MatrixPath::fma || is_plain_gemm(conv) ? conv : with_aligned_channels(conv);
  const GemmProblem matmul = as_gemm(aligned);
  Lowered lowered = is_plain_gemm(conv)
                        ? lower_cublas_gemm({matmul, request.pinned, request.hardware, request.fitted})
                        : lower_implicit({aligned, request.pinned, request.hardware, request.fitted}, path);
  if (PricedPlan* plan = std::get_if<PricedPlan>(&lowered)) {
    if (aligned.in_channels != conv.in_channels || aligned.out_channels != conv.out_channels)
      add_padding_copies(aligned, request, *plan);
    if (path == MatrixPath::fma) add_transposing_copies(request, *plan);
  }
  return lowered;
}

ScheduleSpace cudnn_conv_space(const Request<ConvProblem>& request) {
  const GemmProblem matmul = as_gemm(request.problem);
  const Lowered usual = lower_cudnn_conv(request);
  const PricedPlan* plan = std::get_if<PricedPlan>(&usual);
  if (plan == nullptr || plan->schedule.specialize != true) {
    return {{tile_sides(&Schedule::tile_m, 32, 256, matmul.m), tile_sides(&Schedule::tile_n, 32, 256, matmul.n)}, true};
  }
  if (is_plain_gemm(request.problem))
    return cublas_gemm_space({matmul, request.pinned, request.hardware, request.fitted});
  Dimension tiles;
  for (const Tile& tile : specialised_candidates) tiles.choices.push_back({.tile_m = tile.m, .tile_n = tile.n});
  return {{tiles}, true};
}

}  // namespace tilecast
