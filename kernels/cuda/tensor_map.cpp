#include "kernels/cuda/tensor_map.hpp"

#include <cuda.h>

#include <array>
#include <bit>
#include <stdexcept>
#include <string>

#include "kernels/cuda/handles.hpp"

namespace tilecast {
namespace {

constexpr std::size_t rank = 4;

/// The runner does not link the driver, so that it starts on a machine without one.
auto find_encoder() {
  constexpr unsigned first_version = 12000;
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, first_version, cudaEnableDefault));
  if (function == nullptr) throw std::runtime_error("this driver cannot encode tensor maps");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

CUtensorMapSwizzle swizzle_of(int row_bytes) {
  if (row_bytes == 128) return CU_TENSOR_MAP_SWIZZLE_128B;
  if (row_bytes == 64) return CU_TENSOR_MAP_SWIZZLE_64B;
  return row_bytes == 32 ? CU_TENSOR_MAP_SWIZZLE_32B : CU_TENSOR_MAP_SWIZZLE_NONE;
}

/// Copies only move bits, so the size is all that matters.
CUtensorMapDataType element_of(int bytes) {
  if (bytes == 1) return CU_TENSOR_MAP_DATA_TYPE_UINT8;
  return bytes == 2 ? CU_TENSOR_MAP_DATA_TYPE_UINT16 : CU_TENSOR_MAP_DATA_TYPE_UINT32;
}

}  // namespace

TensorMap make_tensor_map(const void* data, DType type, const std::vector<TensorAxis>& axes) {
  static const auto encode = find_encoder();
  const int bytes = facts(type).bits / 8;
  std::array<cuuint64_t, rank> sizes{};
  std::array<cuuint64_t, rank> next_strides{};
  std::array<cuuint32_t, rank> box{};
  const std::array<cuuint32_t, rank> steps{1, 1, 1, 1};
  cuuint64_t stride = bytes;
  for (std::size_t i = 0; i < rank; ++i) {
    const TensorAxis axis = i < axes.size() ? axes[i] : TensorAxis{1};
    sizes.at(i) = axis.size;
    box.at(i) = axis.box;
    next_strides.at(i) = stride *= axis.size;
  }
  CUtensorMap map{};
  const CUresult status =
      encode(&map, element_of(bytes), rank, const_cast<void*>(data), sizes.data(), next_strides.data(), box.data(),
             steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, swizzle_of(axes.front().box * bytes),
             CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) throw std::runtime_error("CUDA refuses a tensor map: error " + std::to_string(status));
  return std::bit_cast<TensorMap>(map);
}

}  // namespace tilecast
