#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "model/hardware.hpp"
#include "validate/suites/schedules.hpp"

// What the suites draw for each implementation. An operator keeps its families in a file of its own.
namespace tilecast {

inline constexpr Conditions warm_cache{.cache = Cache::warm};
inline constexpr Conditions sustained_load{.cache = Cache::warm, .load = Load::sustained};

/// Cases of one kind of shape.
struct ShapeDraw {
  std::string_view label;
  int quick = 0;  ///< cases in each suite
  int full = 0;
  Problem (*problem)(Random&) = nullptr;
  Conditions conditions;
};

/// How large a problem is. A suite draws again until it is small enough.
struct Extent {
  double work = 0;      ///< in the unit of the family's `most_work`
  double elements = 0;  ///< of all operands
};

/// Every kernel with a schedule, and FlashAttention-2, needs them.
inline bool has_asynchronous_copies(const Hardware& hardware) { return hardware.compute_capability >= 80; }

/// The one architecture that has `wgmma`.
inline bool is_hopper(const Hardware& hardware) { return hardware.compute_capability == 90; }

struct SuiteFamily {
  Kernel kernel;
  std::string_view impl;
  ScheduleDraw schedule;
  Extent (*extent)(const Problem&);
  double most_work;  ///< a few milliseconds on an H100
  std::vector<ShapeDraw> draws;
  std::optional<DType> dtype;  ///< the only type that it takes
  bool (*runs_on)(const Hardware&) = has_asynchronous_copies;
};

/// Operations, counted several times over for slower types and unaligned rows.
Extent gemm_extent(const Problem& problem);

/// Operations of the forward pass, with a mask ignored.
Extent attention_extent(const Problem& problem);

std::vector<SuiteFamily> gemm_families();
std::vector<SuiteFamily> attention_families();
std::vector<SuiteFamily> wgmma_attention_families();
std::vector<SuiteFamily> memory_families();
std::vector<SuiteFamily> backward_families();
std::vector<SuiteFamily> conv_families();
std::vector<SuiteFamily> epilogue_families();
std::vector<SuiteFamily> expert_families();

}  // namespace tilecast
