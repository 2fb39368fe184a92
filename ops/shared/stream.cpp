#include "ops/shared/stream.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "ops/shared/parts.hpp"
#include "ops/shared/stream_geometry.hpp"

namespace tilecast {
namespace {

constexpr int bursts_in_a_run = 4;  // that lie side by side in one page of DRAM
constexpr int torch_warps = 4;
constexpr int torch_registers = 32;

Bytes size_of(const StreamArray& array) { return stored_bytes(array.type) * array.elements; }

Bytes total_size(const std::vector<StreamArray>& arrays) {
  Bytes size = 0;
  for (const StreamArray& array : arrays) size += size_of(array);
  return size;
}

/// For each thread.
int thread_elements(const Stream& stream) {
  const DType type = (stream.outputs.empty() ? stream.inputs : stream.outputs).front().type;
  const int bytes = std::max(facts(type).bits / 8, 1);
  if (stream.code == StreamCode::own) return widest_access_bytes / bytes;
  if (stream.code == StreamCode::torch_scalar) return bytes >= register_bytes ? 2 : 4;
  return bytes == 1 ? 16 : 8;
}

/// Memory moves whole sectors, and DRAM whole bursts, however little of them is used.
PricedOperand input_operand(const StreamArray& array, const Hardware& hardware, const Tuning& tuning) {
  const StridedRead read = strided_read(stored_bytes(array.type), array.stride, hardware.dram.burst_bytes);
  // The fewer bursts are read from an open page of DRAM, the more its opening counts.
  const double sparse = std::min((read.bursts_apart - 1) / (bursts_in_a_run - 1), 1.0);
  return {.size = read.sector_bytes * array.elements,
          .from_last_launch = array.from_last_launch,
          .dram_cost = stream_cost(hardware, tuning) * (1 + tuning.strided_row_cost * sparse * sparse),
          .request_cost = 1 + tuning.split_line_cost * (read.line_bytes / read.sector_bytes - 1),
          .overfetch = read.burst_bytes / read.sector_bytes};
}

/// Inputs that meet the same fate in L2 and DRAM count as one.
void add_input(const PricedOperand& input, std::vector<PricedOperand>& operands) {
  const auto alike = std::ranges::find_if(operands, [&](const PricedOperand& other) {
    return other.from_last_launch == input.from_last_launch && other.request_cost == input.request_cost &&
           other.dram_cost == input.dram_cost && other.overfetch == input.overfetch;
  });
  if (alike == operands.end()) {
    operands.push_back(input);
  } else {
    alike->size += input.size;
  }
}

/// Loads, stores and conversions, for each element.
double access_ops(const Stream& stream, const Tuning& tuning) {
  double ops = 0;
  for (const auto* arrays : {&stream.inputs, &stream.outputs}) {
    for (const StreamArray& array : *arrays) {
      const double accesses = std::max(1.0 * array.elements / stream.elements, arrays == &stream.inputs ? 1.0 : 0.0);
      ops += accesses * (tuning.element_ops + (facts(array.type).bits < 32 ? stream.paths * tuning.convert_ops : 0) +
                         (array.stride > 1 ? tuning.copy_ops : 0));
    }
  }
  return ops;
}

PricedWork block_work(const Stream& stream, double elements, int threads, const Context& request) {
  const Tuning& tuning = request.fitted[stream_family(stream.code)];
  const Tuning& branch = request.fitted[stream_family(StreamCode::own)];  // the only code with measured branches
  const double branches = stream.paths > 1 ? stream.paths * threads : 0;
  const double function_ops = stream.paths * stream.each.fma_ops;
  const double arithmetic = elements * tuning.function_cost * function_ops;
  const double others =
      elements * access_ops(stream, tuning) + tuning.thread_ops * threads + branch.branch_ops * branches;
  return {.fma_ops = issued_ops(arithmetic + others, arithmetic, request.hardware),
          .special_ops = elements * stream.paths * stream.each.special_ops,
          .wait = tuning.tile_cycles + tuning.instruction_cycles * function_ops +
                  tuning.branch_cycles * stream.each.branches * thread_elements(stream) +
                  branch.branch_cycles * (stream.paths - 1)};
}

}  // namespace

std::string_view stream_family(StreamCode code) {
  if (code == StreamCode::own) return "own.elementwise";
  return code == StreamCode::torch ? "torch.elementwise" : "torch.elementwise.scalar";
}

double stream_cost(const Hardware& hardware, const Tuning& tuning) {
  return std::max({tuning.stream_cost, hardware.dram.read_achieved, hardware.dram.write_achieved});
}

double issued_ops(double instructions, double arithmetic, const Hardware& hardware) {
  const double fp32_share = hardware.sm.fp32_flops_per_clock / 2 / hardware.sm.partitions / warp_threads;
  return std::max(arithmetic, instructions * std::min(fp32_share, 1.0));
}

PricedLaunch memory_bound_launch(const BlockResources& block, Count blocks, const Tuning& tuning) {
  PricedLaunch launch{
      .block = block, .efficiency = tuning.efficiency(), .startup_us = tuning.startup_us, .paced = true};
  launch.grid.extent[0] = blocks;
  return launch;
}

// L2 ends up with results and inputs in the proportion in which they came. Results that stay there are not free:
// but for the first few, reads wait while L2 takes them in. A launch that finds another's results in L2 writes those
// back in place of its own.
void keep_results_in_l2(PricedLaunch& launch, bool follows_writes, const Hardware& hardware, const Tuning& tuning) {
  Bytes written = 0;
  Bytes inherited = 0;
  Bytes all = 0;
  for (const PricedOperand& operand : launch.operands) {
    written += operand.written ? operand.size : 0;
    inherited += operand.from_last_launch ? operand.size : 0;
    all += operand.reuse_distance ? 0 : operand.size * operand.overfetch;
  }
  if (written == 0) return;
  const L2Spec& l2 = hardware.l2;
  const Bytes room = l2.dirty_fraction * l2.size_bytes;
  const Bytes kept =
      std::min({written, l2.size_bytes * written / all, follows_writes ? 0 : std::max(room - inherited, 0.0)});
  const double onset = written / std::hypot(written, tuning.free_onset_mib * 0x1p20, 1);
  const Bytes free =
      std::min(written * (1 - tuning.kept_cost * onset * onset * written / all), tuning.free_room * room);
  launch.kept_bytes = kept;
  launch.stalling_bytes = kept - std::clamp(free, 0.0, kept);
}

PricedLaunch stream_launch(const Stream& stream, const Context& request) {
  assert(stream.elements > 0 && !stream.inputs.empty());
  const Tuning& tuning = request.fitted[stream_family(stream.code)];
  const int usual_warps = stream.code == StreamCode::own ? default_elementwise_warps : torch_warps;
  const int warps = stream.warps > 0 ? stream.warps : usual_warps;
  const int threads = warps * warp_threads;
  const Count blocks = ceil_div(stream.elements, Count{threads} * thread_elements(stream));
  PricedLaunch launch = memory_bound_launch(
      {threads,
       stream.code == StreamCode::own ? elementwise_registers(static_cast<int>(stream.inputs.size())) : torch_registers,
       0},
      blocks, tuning);
  // That kernel finishes one element before it asks for the next.
  if (stream.code == StreamCode::torch_scalar)
    launch.efficiency.round_trips = tuning.round_trips * thread_elements(stream);

  for (const StreamArray& array : stream.inputs)
    add_input(input_operand(array, request.hardware, tuning), launch.operands);
  PricedAction load{.kind = PricedAction::Kind::load};
  for (std::size_t index = 0; index < launch.operands.size(); ++index) {
    PricedOperand& input = launch.operands[index];
    load.bytes.at(index) = input.size / blocks;
    if (input.from_last_launch) input.reuse_distance = tuning.reread_distance * input.size;
  }
  PricedRole role{.actions = {load, {.work = block_work(stream, 1.0 * stream.elements / blocks, threads, request)}},
                  .warps = warps};
  if (const Bytes written = total_size(stream.outputs); written > 0) {
    role.actions.push_back({.kind = PricedAction::Kind::store});
    role.actions.back().bytes.at(launch.operands.size()) = written / blocks;
    launch.operands.push_back({.size = written, .written = true, .request_cost = tuning.store_cost});
  }
  launch.roles = {std::move(role)};
  keep_results_in_l2(launch, stream.follows_writes, request.hardware, tuning);
  return launch;
}

PricedPlan stream_plan(const Stream& stream, const Context& request) {
  PricedPlan plan{.launches = {stream_launch(stream, request)},
                  .family = stream_family(stream.code),
                  .flops = stream.elements,
                  .compulsory_read_bytes = total_size(stream.inputs),
                  .compulsory_write_bytes = total_size(stream.outputs)};
  plan.schedule.warps = plan.main().roles.front().warps;
  return plan;
}

Stream single_operation(Op op, DType type, Count elements, Count row, StreamCode code) {
  const Count results = op == Op::maxpool ? ceil_div(elements, Count{pool_side} * pool_side) : elements;
  const bool broadcasts = op == Op::bias || op == Op::maxpool;
  Stream stream{.elements = results,
                .inputs = {{type, elements, true}},
                .outputs = {{type, results}},
                .each = code == StreamCode::own ? facts(op).fast : facts(op).exact,
                .code = code == StreamCode::torch && broadcasts ? StreamCode::torch_scalar : code};
  if (facts(op).input != SecondInput::none)
    stream.inputs.push_back({type, facts(op).input == SecondInput::row ? std::min(row, elements) : elements});
  return stream;
}

}  // namespace tilecast
