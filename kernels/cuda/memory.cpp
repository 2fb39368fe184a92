#include "kernels/cuda/memory.hpp"

#include <algorithm>
#include <bit>
#include <cassert>

namespace tilecast {
namespace {

constexpr Count operand_alignment = 4096;  // elements

std::size_t bytes_of(DType type, Count count) {
  constexpr Count beyond_any_gpu = Count{1} << 44;
  if (count > beyond_any_gpu) {
    throw OutOfDeviceMemory("out of GPU memory: no room for " + std::to_string(count) + " elements");
  }
  return ceil_div(count * facts(type).bits, 8);
}

/// Makes a pool hold at least `bytes`, with room to spare while it is small. Returns whether its contents were lost.
bool grow(DeviceBuffer& pool, std::size_t bytes) {
  if (pool.bytes() >= bytes) return false;
  constexpr std::size_t least = std::size_t{64} << 20;
  constexpr std::size_t step = std::size_t{1} << 30;
  pool = {};
  pool = DeviceBuffer(bytes < step ? std::bit_ceil(std::max(bytes, least)) : round_up(bytes, step));
  return true;
}

}  // namespace

void fill_random(Gpu& gpu, DType type, const DeviceBuffer& buffer, int seed) {
  assert(type != DType::int4);
  constexpr int threads = 256;
  const Count count = buffer.bytes() * 8 / facts(type).bits;
  gpu.kernel({"data.cu"}, "fill_random")
      .launch({std::min<Count>(ceil_div(count, threads), 1 << 16), threads}, buffer.data(), type, count, seed);
}

void CaseMemory::start_case(bool exact) {
  exact_ = exact;
  set_ = results_used_ = 0;
  exact_buffers_.clear();
}

std::vector<const void*> CaseMemory::operands(DType type, std::initializer_list<Count> counts) {
  std::vector<const void*> pointers;
  if (exact_) {
    for (const Count count : counts) {
      const DeviceBuffer& buffer = exact_buffers_.emplace_back(bytes_of(type, count));
      fill_random(gpu_, type, buffer, static_cast<int>(exact_buffers_.size()));
      pointers.push_back(buffer.data());
    }
    return pointers;
  }
  const auto padded_bytes = [&](Count count) { return bytes_of(type, round_up(count, operand_alignment)); };
  std::size_t total = 0;
  for (const Count count : counts) total += padded_bytes(count);
  DeviceBuffer& pool = random_pools_[{type, set_}];
  if (grow(pool, total)) fill_random(gpu_, type, pool);
  const auto* next = static_cast<const char*>(pool.data());
  for (const Count count : counts) {
    pointers.push_back(next);
    next += padded_bytes(count);
  }
  return pointers;
}

void* CaseMemory::poisoned(DType type, Count count) {
  const std::size_t bytes = bytes_of(type, count);
  void* buffer = nullptr;
  if (exact_) {
    buffer = exact_buffers_.emplace_back(bytes).data();
  } else {
    if (results_used_ == result_pools_.size()) result_pools_.emplace_back();
    DeviceBuffer& pool = result_pools_[results_used_++];
    grow(pool, bytes);
    buffer = pool.data();
  }
  // All ones is a NaN in every floating-point format, but a likely integer.
  check(cudaMemsetAsync(buffer, type == DType::int32 ? 0x7f : 0xff, bytes, gpu_.stream()));
  return buffer;
}

void CaseMemory::release() {
  start_case(exact_);
  random_pools_.clear();
  result_pools_.clear();
}

}  // namespace tilecast
