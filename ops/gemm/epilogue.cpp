#include "ops/gemm/epilogue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "ops/conv/pool.hpp"
#include "ops/elementwise/geometry.hpp"
#include "ops/elementwise/simt.hpp"
#include "ops/gemm/row_passes.hpp"
#include "ops/shared/parts.hpp"
#include "ops/shared/stream.hpp"

namespace tilecast {
namespace {

constexpr const char* results_array = "c";
constexpr int torch_pool_warps = 32;
constexpr double torch_window_ops = 91;  // hand-set: with which it finds and bounds each pixel of a window

/// The libraries that are reached through PyTorch are followed by its kernels, and the others by ours.
bool is_followed_by_torch(std::string_view impl) { return impl == "cudnn" || impl == "triton" || impl == "cusparselt"; }

/// PyTorch's kernel takes any window. Its large blocks find each input on its own, and write where each maximum was.
Stream torch_pooling(DType type, Count elements, Count channels, const Context& request) {
  Stream stream = single_operation(Op::maxpool, type, elements, channels);
  stream.code = StreamCode::torch;
  stream.warps = std::min(torch_pool_warps, request.hardware.sm.max_threads_per_block / warp_threads);
  stream.each.fma_ops = pool_window * torch_window_ops;
  stream.outputs.push_back({DType::int32, 2 * stream.elements});
  return stream;
}

/// A launch for each operation, after whatever wrote the results. `used` leaves out an odd last line that a pooling
/// drops. The launches write to a second array and to the first in turn.
void add_launches(const Chain& chain, bool by_torch, const ResultShape& shape, const ResultShape& used,
                  const Context& request, Plan& plan) {
  ElementwiseProblem flat{.dtype = shape.type, .elements = shape.rows * shape.columns};
  if (count_inputs(chain, SecondInput::row) > 0 && std::ranges::count(plan.arrays, "bias", &Array::name) == 0)
    plan.arrays.push_back(array_of("bias", shape.type, {shape.columns}));
  plan.arrays.push_back(array_of("between", shape.type, {flat.elements}));
  const auto memory = [](std::size_t index) { return index % 2 == 0 ? results_array : "between"; };
  const auto add_result = [&](std::size_t index) {
    Array& result = plan.arrays.emplace_back(array_of(fmt::format("result{}", index), shape.type, {flat.elements, 1}));
    result.view_of = memory(index);
    return result.name;
  };
  std::string in = by_torch ? "" : add_result(0);
  for (std::size_t index = 0; index < chain.size(); ++index) {
    const Op op = chain[index];
    if (op == Op::swiglu) {
      add_swiglu_launch({used.rows, used.columns}, memory(index), memory(index + 1), plan);
      continue;
    }
    if (by_torch || op == Op::add) {
      Stream stream = op == Op::maxpool ? torch_pooling(shape.type, used.rows * used.columns, used.columns, request)
                                        : single_operation(op, shape.type, flat.elements, shape.columns);
      stream.inputs.front().part_of = memory(index);
      stream.outputs.front().part_of = memory(index + 1);
      add_stream_launch(stream, request, plan);
      flat.elements = stream.elements;
      if (!by_torch) in = add_result(index + 1);
      continue;
    }
    if (op == Op::maxpool) flat.elements = used.rows / pool_window * used.columns;
    const std::string out = add_result(index + 1);
    if (op == Op::maxpool) {
      add_pool_launch(used, in, out, request.fitted.counted, plan);
    } else {
      add_chain_launch(flat, {op}, in, out, default_elementwise_warps, request.fitted.counted, plan);
    }
    in = out;
  }
}

}  // namespace

std::optional<Refusal> require_epilogue(Kernel kernel, const Chain& chain, DType results) {
  if (const auto objection = epilogue_objection(kernel, chain); !objection.empty())
    throw InputError(fmt::format("the epilogue {} does not apply: {}", chain_text(chain), objection));
  const auto real = std::ranges::find_if(chain, [](Op op) { return op == Op::gelu || op == Op::swiglu; });
  if (facts(results).product != DType::int32 || real == chain.end()) return std::nullopt;
  return unsupported(fmt::format("{} needs floating-point results, not {}", facts(*real).name, name(results)));
}

// Each launch reads what the one before wrote, and writes an array of its own.
Lowered with_further_launches(PricedPlan plan, std::string_view impl, const EpilogueParts& parts,
                              const ResultShape& fused, const ResultShape& whole, const Context& request) {
  const Chain& apart = parts.apart;
  const DType type = whole.type;
  Count columns = fused.columns;
  Count rows = fused.rows;
  const auto size_of = [&](Count some_rows) { return stored_bytes(type) * some_rows * columns; };
  if (has_pool(apart)) plan.flops = plan.flops / fused.rows * whole.rows;
  Plan facts = *plan.facts;
  facts.flops = plan.flops;
  add_launches(apart, is_followed_by_torch(impl), fused, whole, request, facts);
  if (count_inputs(parts.fused, SecondInput::row) == 0 && count_inputs(apart, SecondInput::row) > 0)
    plan.compulsory_read_bytes += size_of(1);
  plan.compulsory_read_bytes += size_of(count_inputs(apart, SecondInput::array) * rows);
  Bytes most_held = 0;
  for (const Op op : apart) {
    const Bytes read = size_of(rows);
    if (op == Op::maxpool) rows = whole.rows / pool_window;
    if (op == Op::swiglu) columns = whole.columns;
    most_held = std::max(most_held, read + size_of(rows));
  }
  plan.compulsory_write_bytes = size_of(rows);
  plan.workspace_bytes += most_held - plan.compulsory_write_bytes;
  if (request.fuse) {
    plan.warnings.push_back(fmt::format("{} cannot fuse {} here, so the time includes {}", impl, chain_text(apart),
                                        apart.size() == 1 ? "a launch for it" : "a launch for each"));
  }
  return repriced(std::move(plan), std::move(facts), request.hardware);
}

}  // namespace tilecast
