#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "store/database.hpp"
#include "store/rows.hpp"
#include "validate/rig.hpp"

namespace tilecast {

/// Hears how a run is going.
struct Observer {
  std::function<void(std::string_view step, Count done, Count total)> progress = [](std::string_view, Count, Count) {};
  std::function<void(std::string_view)> warn = [](std::string_view) {};
};

enum class IfUnmeasurable { drop, fail };

/// Starts the runners that the unmeasured cases need, and deals with the cases of one that does not work here, with a
/// warning. Throws a NoGpuError if that is all of them.
void check_runners(Rig& rig, std::vector<StoredCase>& cases, IfUnmeasurable action, const Observer& observer);

/// Measures the stored cases that have no measurement, and commits each as it finishes. Sustained cases go last, so
/// that their heat reaches no burst. If the GPU stops answering it throws a NoGpuError, and the rest stay unmeasured.
void measure_cases(Database& database, Rig& rig, std::span<StoredCase> cases, const Observer& observer);

/// Adds what Nsight Compute counts to the measurements that lack it. Where counters are not allowed, it only warns.
void count_traffic(Database& database, Rig& rig, std::span<StoredCase> cases, const Observer& observer);

/// The latest unfinished run on this GPU. If `wanted` is not empty, the run must have those cases.
std::optional<Run> run_to_resume(const Database& database, const Device& device, std::span<const StoredCase> wanted);

}  // namespace tilecast
