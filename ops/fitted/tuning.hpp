#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/fitted/counted.hpp"

namespace tilecast {

/// What cannot be seen of one family of a library's kernels. Each is a fact of its plans, or steers the library's
/// choice; docs/model.md says what each means. A family states at most `most_family_constants`.
struct Tuning {
  double first_fetches = 0;
  double reduce_fetches = 0;  ///< the same for the launch that sums the slices of a split
  double tile_waits = 0;      ///< as `Work::serial`, and so are the other waits
  double step_waits = 0;
  double end_waits = 0;
  double element_waits = 0;
  double conversion_waits = 0;
  double wide_waits = 0;
  double width_waits = 0;
  double copy_waits = 0;
  double result_waits = 0;
  double step_ops = 0;  ///< instructions of a thread that cannot be counted, and so are the next two
  double copy_ops = 0;
  double result_ops = 0;
  double append_ops = 0;
  double fetch_waits = 0;
  double refetch_waits = 0;
  double spill_waits = 0;

  double code_kib = 0;
  double raster_tiles = 8;
  double raster_mib = 0;

  double pick_load = 0;  ///< these eight are of cuBLASLt's estimate, by which it picks a kernel
  double pick_traffic = 0;
  double pick_store = 0;
  double pick_latency = 0;
  double pick_result = 0;
  double pick_split = 0;
  double pick_partial = 0;
  double pick_handicap = 0;

  double registers_base = 0;
  double registers_per_copy = 0;
  double registers_per_fragment = 0;
  double registers_for_mask = 0;
};

inline constexpr int most_family_constants = 5;

/// What a constant is fitted to.
enum class FitTarget { time, pick, traffic, order, registers };

struct TuningKey {
  std::string_view name;
  double Tuning::* member;
  double least = 0;
  double typical = 0;  ///< where a fit leaves it unless the measurements say otherwise
  double most = 0;
  FitTarget target = FitTarget::time;
};

std::span<const TuningKey> tuning_keys();

/// One entry of a file in ops/fitted.
struct Family {
  std::string file;
  std::string origin;
  std::vector<const TuningKey*> stated;  ///< the others are zero
  Tuning tuning;
};

class FittedConstants {
 public:
  /// Those compiled into the program.
  static const FittedConstants& shipped();

  /// Adds the families of a file's text.
  void read(std::string_view file, std::string_view text);
  std::string text_of(std::string_view file) const;

  void set(std::string_view family, const TuningKey& key, double value);

  const Tuning& operator[](std::string_view family) const;
  const std::map<std::string, Family, std::less<>>& families() const { return families_; }

  InstructionCounts counted;

 private:
  std::map<std::string, Family, std::less<>> families_;
};

}  // namespace tilecast
