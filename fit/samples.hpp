#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/hardware/hardware.hpp"
#include "ops/case.hpp"

namespace tilecast {

/// One measured case. A figure that its table lacks is empty.
struct Sample {
  Case request;
  std::optional<double> time_us;
  std::optional<double> clock_mhz;
  std::optional<double> dram_read_bytes;
  std::optional<double> registers;
  std::optional<Schedule> pick;  ///< the tile and the splits that the library chose
  bool held_out = false;
  std::string table;
};

/// The kernel and the implementation, as in `gemm mma`. Softmax and the norms share their code, and so one name.
std::string implementation_label(const Case& request, const Hardware& hardware);

/// The rows of a case table. A quarter of the problems, chosen by a checksum of their cells and whatever their
/// schedule, are held out, and so is all of a table whose name starts with `held_out`. Rows that name a kernel or an
/// option which is not modelled are left out.
std::vector<Sample> read_samples(const std::string& path);

/// The measured launches of a file. No constant is fitted to them, but they were in view when the rules of `triton/`
/// were written, so none counts as held out.
std::vector<Sample> read_launch_samples(const std::string& path);

}  // namespace tilecast
