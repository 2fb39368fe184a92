#include "ops/gemm/epilogue.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/errors.hpp"
#include "ops/shared/parts.hpp"
#include "ops/shared/stream.hpp"

namespace tilecast {
namespace {

constexpr int second_operand = 1;
constexpr int torch_pool_warps = 32;
constexpr double pool_ops = 3;           // for each value: lanes choose what to trade, trade it, and compare
constexpr double pool_address_ops = 24;  // of a pooling launch, to find the window of each access

/// The instructions for each of the GEMM's results. What follows a pooling sees only the values that it keeps.
PricedWork chain_work(const Chain& chain, const Tuning& tuning) {
  PricedWork work;
  double share = 1;
  for (const Op op : chain) {
    work.fma_ops += share * (op == Op::maxpool ? pool_ops : facts(op).fast.fma_ops) * tuning.chain_op_cost;
    work.special_ops += share * facts(op).fast.special_ops * std::min(tuning.chain_op_cost, 1.0);
    if (op == Op::maxpool) share /= pool_window;
  }
  return work;
}

void add_work(const PricedWork& more, PricedWork& work) {
  work.fma_ops += more.fma_ops;
  work.special_ops += more.special_ops;
}

/// Adds an operand of which each tile reads `bytes`, and returns that load.
PricedAction bias_load(const PricedOperand& bias, Bytes bytes, Phase phase, PricedLaunch& launch) {
  PricedAction load{.kind = PricedAction::Kind::load, .phase = phase};
  load.bytes.at(launch.operands.size()) = bytes;
  launch.operands.push_back(bias);
  return load;
}

void shrink_results(double kept, PricedLaunch& launch) {
  for (PricedOperand& operand : launch.operands) operand.size *= operand.written ? kept : 1;
  for (PricedRole& role : launch.roles) {
    for (PricedAction& action : role.actions) {
      for (Bytes& bytes : action.bytes) bytes *= action.kind == PricedAction::Kind::store ? kept : 1;
    }
  }
}

/// The last role that works in the epilogue turns accumulators into results. It first waits for the tile's part of the
/// bias.
void fuse_into_tiles(const PricedWork& of_a_tile, double kept, Bytes bias_bytes, PricedLaunch& launch) {
  const auto converts = [](const PricedAction& action) {
    return action.phase == Phase::epilogue && action.kind == PricedAction::Kind::work && !action.holds;
  };
  std::vector<PricedAction>& actions =
      std::ranges::find_if(std::views::reverse(launch.roles), [&](const PricedRole& role) {
        return std::ranges::any_of(role.actions, converts);
      })->actions;
  Bytes converted = 0;
  for (const PricedAction& action : actions) converted += converts(action) ? action.work.shared_bytes : 0;
  for (PricedAction& action : actions) {
    if (!converts(action)) continue;
    const double share =
        converted > 0 ? action.work.shared_bytes / converted : 1.0 / std::ranges::count_if(actions, converts);
    action.work.fma_ops *= kept;
    action.work.shared_bytes *= kept;
    add_work(of_a_tile.times(share), action.work);
  }
  if (bias_bytes == 0) return;
  const Axes along_n = launch.operands[second_operand].axes & Axes("0011");
  const Bytes slice = bias_bytes / launch.grid.extent[along_n[0] ? 0 : 1];
  PricedAction load = bias_load({.size = bias_bytes, .axes = along_n}, slice, Phase::epilogue, launch);
  const auto first = std::ranges::find_if(actions, converts);
  if (first->takes != no_buffer) {  // it is asked for only once the accumulators are there
    load.takes = first->frees = std::exchange(first->takes, no_buffer);
    load.holds = true;
  }
  actions.insert(first, load);
}

void fuse_into_reduction(const PricedWork& of_a_block, Bytes bias_bytes, PricedLaunch& launch) {
  std::vector<PricedAction>& actions = launch.roles.front().actions;
  add_work(of_a_block, std::ranges::find(actions, PricedAction::Kind::work, &PricedAction::kind)->work);
  if (bias_bytes == 0) return;
  const PricedAction load = bias_load({.size = bias_bytes}, bias_bytes / launch.grid.tiles(), Phase::loop, launch);
  actions.front().bytes[launch.operands.size() - 1] = load.bytes[launch.operands.size() - 1];
}

/// The libraries that are reached through PyTorch are followed by its kernels, and the others by ours.
StreamCode code_after(std::string_view impl) {
  return impl == "cudnn" || impl == "triton" || impl == "cusparselt" ? StreamCode::torch : StreamCode::own;
}

Stream pooling(DType type, Count elements, Count channels, StreamCode code, const Context& request) {
  Stream stream = single_operation(Op::maxpool, type, elements, channels, code);
  if (code == StreamCode::own) {
    const int access_bytes = alignment(ceil_div(channels * facts(type).bits, 8), widest_access_bytes);
    stream.each.fma_ops += pool_address_ops * element_bytes(type) / access_bytes;
    return stream;
  }
  // PyTorch's kernel takes any window. Its large blocks find each input on its own, and write where each maximum was.
  const Tuning& tuning = request.fitted["torch.maxpool"];
  stream.code = StreamCode::torch;
  stream.warps = std::min(torch_pool_warps, request.hardware.sm.max_threads_per_block / warp_threads);
  stream.each.fma_ops = pool_window * tuning.gather_ops;
  stream.outputs.push_back({DType::int32, 2 * stream.elements});
  return stream;
}

}  // namespace

void fuse_epilogue(const Request<GemmProblem>& request, PricedPlan& plan) {
  const GemmProblem& matmul = request.problem;
  const double kept = has_pool(matmul.chain) ? 1.0 / pool_window : 1;
  const Bytes bias_bytes =
      count_inputs(matmul.chain, SecondInput::row) > 0 ? stored_bytes(output_type(matmul)) * matmul.n : 0;
  const PricedWork each = chain_work(matmul.chain, request.fitted[plan.family]);
  PricedLaunch& launch = plan.launches.back();
  if (plan.launches.size() == 1) {
    const PricedWork of_a_tile = each.times(1.0 * *plan.schedule.tile_m * *plan.schedule.tile_n);
    fuse_into_tiles(of_a_tile, kept, bias_bytes, launch);
    // Accumulators in registers need the chain's code once for each, and the first tile waits for all of it to be
    // fetched.
    const double instructions = (of_a_tile.fma_ops + of_a_tile.special_ops) / launch.block.threads;
    launch.startup_us +=
        instructions * request.fitted["epilogue.code"].instruction_cycles / request.hardware.clock.boost_mhz;
  } else {
    fuse_into_reduction(each.times(1.0 * matmul.batch * matmul.m * matmul.n / launch.grid.tiles()), bias_bytes, launch);
  }
  shrink_results(kept, launch);
  plan.compulsory_read_bytes += bias_bytes;
  plan.compulsory_write_bytes *= kept;
}

std::optional<Refusal> require_epilogue(Kernel kernel, const Chain& chain, DType results) {
  if (const auto objection = epilogue_objection(kernel, chain); !objection.empty())
    throw InputError(fmt::format("the epilogue {} does not apply: {}", chain_text(chain), objection));
  if (facts(results).product != DType::int32 || std::ranges::count(chain, Op::gelu) == 0) return std::nullopt;
  return unsupported(fmt::format("gelu needs floating-point results, not {}", name(results)));
}

// Each launch reads what the one before wrote, and writes an array of its own.
void append_launches(std::string_view impl, const EpilogueParts& parts, const ResultShape& fused,
                     const ResultShape& whole, const Context& request, PricedPlan& plan) {
  const Chain& apart = parts.apart;
  const StreamCode code = code_after(impl);
  const DType type = whole.type;
  const Count columns = whole.columns;
  Count rows = fused.rows;
  const auto size_of = [&](Count some_rows) { return stored_bytes(type) * some_rows * columns; };
  Bytes most_held = 0;
  for (const Op op : apart) {
    const Bytes read = size_of(rows);
    Stream stream = single_operation(op, type, rows * columns, columns, code);
    if (op == Op::maxpool) {
      const Count windows = whole.rows / pool_window;
      stream = pooling(type, windows * pool_window * columns, columns, code, request);
      plan.flops = plan.flops / rows * windows * pool_window;
      rows = windows;
    }
    plan.launches.push_back(stream_launch(stream, request));
    most_held = std::max(most_held, read + size_of(rows));
  }
  if (count_inputs(parts.fused, SecondInput::row) == 0 && count_inputs(apart, SecondInput::row) > 0)
    plan.compulsory_read_bytes += size_of(1);
  plan.compulsory_write_bytes = size_of(rows);
  plan.workspace_bytes += most_held - plan.compulsory_write_bytes;
  if (request.fuse) {
    plan.warnings.push_back(fmt::format("{} cannot fuse {} here, so the time includes {}", impl, chain_text(apart),
                                        apart.size() == 1 ? "a launch for it" : "a launch for each"));
  }
}

}  // namespace tilecast
