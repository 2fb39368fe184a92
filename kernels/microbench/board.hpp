#pragma once

#include <optional>

namespace tilecast {

/// The board's power sensor, through the driver's NVML library. Readings are empty where there is none.
class Board {
 public:
  Board();
  Board(const Board&) = delete;
  Board& operator=(const Board&) = delete;
  ~Board();

  /// Recent GPUs average it over the last second.
  std::optional<double> power_w() const { return watts("nvmlDeviceGetPowerUsage"); }
  std::optional<double> limit_w() const { return watts("nvmlDeviceGetEnforcedPowerLimit"); }

 private:
  std::optional<double> watts(const char* function) const;

  void* library_ = nullptr;
  bool started_ = false;
  void* device_ = nullptr;
};

}  // namespace tilecast
