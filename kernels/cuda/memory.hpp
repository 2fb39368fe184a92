#pragma once

#include <initializer_list>
#include <map>
#include <utility>
#include <vector>

#include "base/dtype.hpp"
#include "kernels/cuda/gpu.hpp"

namespace tilecast {

/// Fills a buffer with standard-normal values (times 30 and clamped for int8). Different seeds give different data.
void fill_random(Gpu& gpu, DType type, const DeviceBuffer& buffer, int seed = 0);

/// Device memory for one case after another. Pointers stay valid until the next `start_case` or `release`.
class CaseMemory {
 public:
  explicit CaseMemory(Gpu& gpu) : gpu_(gpu) {}

  /// Buffers normally come from pools that outlive the case, because allocating and filling them takes longer than
  /// most measurements. With `exact`, each is an allocation of its own size, so a memory checker sees any overrun.
  void start_case(bool exact);

  /// A case may have several sets of operands, which are disjoint. It starts with set 0.
  void start_set(std::size_t set) { set_ = set; }

  /// Disjoint random operands of the given element counts. Call it once for each element type in a set.
  std::vector<const void*> operands(DType type, std::initializer_list<Count> counts);

  /// A buffer for results, filled with NaNs (or, for integers, a value that no sum reaches).
  void* poisoned(DType type, Count count);

  /// Gives all memory back to the device.
  void release();

 private:
  Gpu& gpu_;
  bool exact_ = false;
  std::size_t set_ = 0;
  std::map<std::pair<DType, std::size_t>, DeviceBuffer> random_pools_;
  std::vector<DeviceBuffer> result_pools_;
  std::size_t results_used_ = 0;
  std::vector<DeviceBuffer> exact_buffers_;
};

}  // namespace tilecast
