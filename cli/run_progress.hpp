#pragma once

#include <chrono>
#include <string_view>

#include "cli/interrupt.hpp"
#include "model/units.hpp"

namespace tilecast {

/// Shows on standard error how far a GPU run has come: in place on a terminal, and now and then in a log. While it
/// lives, an interrupt says how to resume.
class RunProgress {
 public:
  RunProgress();
  RunProgress(const RunProgress&) = delete;
  RunProgress& operator=(const RunProgress&) = delete;
  ~RunProgress();

  void show(std::string_view step, Count done, Count total);

 private:
  using Clock = std::chrono::steady_clock;

  InterruptMessage interrupt_{"what was measured is stored, and --resume does the rest"};
  bool on_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_line_ = start_;
};

}  // namespace tilecast
