#include "model/plan/occupancy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cstdint>

namespace tilecast {
namespace {

Count warps_of(int threads) { return ceil_div(threads, warp_threads); }

Count registers_per_warp(const BlockResources& block, const SmSpec& sm) {
  return round_up(Count{block.registers} * warp_threads, sm.register_allocation_unit);
}

/// Each partition has its own register file, and a warp's registers cannot span two.
Count blocks_by_registers(const BlockResources& block, const SmSpec& sm) {
  if (block.registers == 0) return sm.max_blocks;
  if (block.registers > sm.max_registers_per_thread) return 0;
  return sm.registers / sm.partitions / registers_per_warp(block, sm) * sm.partitions / warps_of(block.threads);
}

Count blocks_by_shared(const BlockResources& block, const Hardware& hardware) {
  const SharedSpec& shared = hardware.shared;
  if (block.shared_bytes > shared.max_block_bytes) return 0;
  const Count allocated = round_up(block.shared_bytes + shared.reserved_block_bytes, shared.allocation_unit_bytes);
  return allocated == 0 ? hardware.sm.max_blocks : shared.size_bytes / allocated;
}

}  // namespace

Count allocated_tensor_columns(const BlockResources& block) {
  constexpr Count fewest = 32;
  if (block.tensor_columns == 0) return 0;
  return static_cast<Count>(std::bit_ceil(static_cast<std::uint64_t>(std::max(block.tensor_columns, fewest))));
}

Occupancy occupancy(const BlockResources& block, const Hardware& hardware) {
  const SmSpec& sm = hardware.sm;
  Occupancy result{sm.max_blocks, "blocks"};
  const auto limit = [&](Count blocks, std::string_view name) {
    if (blocks < result.blocks_per_sm) result = {static_cast<int>(blocks), name};
  };
  limit(block.threads > sm.max_threads_per_block ? 0 : sm.max_warps / warps_of(block.threads), "warps");
  limit(blocks_by_shared(block, hardware), "shared");
  limit(blocks_by_registers(block, sm), "registers");
  if (block.tensor_columns > 0)
    limit(hardware.tensor.memory_columns / allocated_tensor_columns(block), "tensor_memory");
  return result;
}

std::optional<std::string> why_it_does_not_fit(const BlockResources& block, const Hardware& hardware) {
  const Occupancy found = occupancy(block, hardware);
  if (found.blocks_per_sm > 0) return std::nullopt;
  const SmSpec& sm = hardware.sm;
  const SharedSpec& shared = hardware.shared;
  if (found.limit == "warps") {
    return fmt::format("a block needs {} threads, and the {} allows {}", block.threads, hardware.product,
                       std::min(sm.max_threads_per_block, sm.max_warps * warp_threads));
  }
  if (found.limit == "shared") {
    return fmt::format("a block needs {} bytes of shared memory, and the {} allows {}", block.shared_bytes,
                       hardware.product,
                       std::min(shared.max_block_bytes, shared.size_bytes - shared.reserved_block_bytes));
  }
  if (found.limit == "tensor_memory") {
    const int columns = hardware.tensor.memory_columns;
    return fmt::format("a block needs {} columns of tensor memory, and the {} has {}",
                       block.tensor_columns > columns ? block.tensor_columns : allocated_tensor_columns(block),
                       hardware.product, columns);
  }
  return fmt::format("a block of {} threads needs {} registers for each, and the {} allows {}", block.threads,
                     block.registers, hardware.product, register_limit(block.threads, hardware));
}

std::optional<Refusal> require_fit(const BlockResources& block, int cluster_blocks, const Hardware& hardware) {
  if (auto reason = why_it_does_not_fit(block, hardware))
    return Refusal{Refusal::Kind::does_not_fit, std::move(*reason)};
  if (cluster_blocks == 1) return std::nullopt;
  const int largest = std::min(hardware.sm.max_cluster_blocks, std::ranges::max(hardware.sm.gpc_sms));
  if (cluster_blocks <= largest) return std::nullopt;
  return Refusal{Refusal::Kind::does_not_fit, fmt::format("a cluster needs {} blocks, and the {} allows {}",
                                                          cluster_blocks, hardware.product, largest)};
}

int register_limit(int threads, const Hardware& hardware) {
  const SmSpec& sm = hardware.sm;
  const Count per_warp = sm.registers / sm.partitions / ceil_div(warps_of(threads), sm.partitions);
  const Count allocated = per_warp / sm.register_allocation_unit * sm.register_allocation_unit;
  return static_cast<int>(std::min<Count>(allocated / warp_threads, sm.max_registers_per_thread));
}

int usable_sms(int cluster_blocks, const Hardware& hardware) {
  if (cluster_blocks == 1) return hardware.sm.count;
  int usable = 0;
  const bool is_power_of_two = std::has_single_bit(static_cast<unsigned>(cluster_blocks));
  for (const int sms : hardware.sm.gpc_sms)
    usable += is_power_of_two ? sms & -cluster_blocks : sms - sms % cluster_blocks;
  return usable;
}

}  // namespace tilecast
