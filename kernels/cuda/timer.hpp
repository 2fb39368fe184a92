#pragma once

#include <functional>

#include "kernels/core/timing.hpp"
#include "kernels/cuda/gpu.hpp"
#include "model/cost/conditions.hpp"

namespace tilecast {

/// Enqueues one call of an operation on the GPU's stream: the same launches every time, with no synchronization and
/// no allocation, so that it can be captured in a graph.
using Call = std::function<void()>;

/// Times operations from the device's own activity records, or by events as users do.
class Timer {
 public:
  explicit Timer(Gpu& gpu);

  Timing time(const Call& call, const Conditions& conditions = {});

  /// Enqueues a read of `flush_bytes`, which leaves L2 holding clean lines of no interest.
  void flush_l2() const;

 private:
  Timing time_burst(const Call& call, bool cold);
  Timing time_sustained(const Call& call, bool cold);
  std::vector<double> do_bench_samples(const Call& call);
  std::vector<double> graph_samples(const Call& call) const;
  void begin();
  void stamp(int side) const;
  double stamped_mhz() const;

  Gpu& gpu_;
  DeviceKernel flush_;
  DeviceKernel overwrite_;
  DeviceKernel stamp_;
  DeviceBuffer flushed_;
  DeviceBuffer overwritten_;  ///< allocated on first use
  DeviceBuffer stamps_;
};

}  // namespace tilecast
