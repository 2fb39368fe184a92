#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/cost/priced_plan.hpp"

namespace tilecast {

/// The fitted constants of one family of kernels. docs/model.md says what each means; a family states those that it
/// uses, and the others keep these values. An `ops` figure counts instructions of single threads.
struct Tuning {
  double matrix_efficiency = 1;
  double interference = 0;
  double stall = 0;
  double matrix_stall = 0;
  double collisions = 0;
  double fill_conflicts = 1;
  Cycles load_latency_cycles = 0;
  double link_queueing = 0;
  double neighbour_merge = 0;
  double link_contention = 0;
  double queue_softness = 1;
  double drift = 0;
  double code_kib = 0;
  double band_tiles = 8;
  double band_mib = 0;

  double startup_us = 0;
  double memset_us = 0;
  Cycles tile_cycles = 0;
  Cycles step_cycles = 0;
  Cycles least_step_cycles = 0;
  Cycles chunk_cycles = 0;
  double cluster_startup_us = 0;
  Cycles instruction_cycles = 0;
  Cycles epilogue_cycles = 0;
  double epilogue_ops = 0;
  double first_result_share = 1;
  double copy_ops = 0;
  double copy_issue_cycles = 0;
  double copy_request_share = 0;
  double copy_round_cycles = 0;
  double round_trips = 1;
  double strided_round_trips = 0;
  double spill_cost = 5;
  double l1_line_cost = 0;
  double transposition_cost = 1;
  double operand_read_cost = 1;
  double early_copy_share = 0;

  double load_cost = 1;
  double multicast_link_share = 1;
  double multicast_cost = 1;
  double strided_row_cost = 0;
  double store_cost = 1;
  double split_line_cost = 0;
  double masked_row_cost = 0;
  double split_sector_cost = 0;
  double split_store_cost = 0;
  double narrow_load_cost = 0;
  double narrow_store_cost = 0;
  double merge_decay = 0;

  double gather_cost = 1;
  double gather_ops = 0;
  double chain_op_cost = 1;

  double softmax_ops = 0;
  double rescale_ops = 0;
  double mask_ops = 0;
  double ragged_ops = 0;

  double reduce_startup_us = 0;
  Cycles reduce_step_cycles = 0;
  double split_gain_needed = 0;

  double stream_cost = 1;
  double kept_cost = 0;
  double free_room = 1;
  double free_onset_mib = 0;
  double reread_distance = 1;
  double reread_l1_share = 1;
  double element_ops = 0;
  double convert_ops = 0;
  double thread_ops = 0;
  double function_cost = 1;
  double branch_ops = 0;
  double branch_cycles = 0;
  double reread_cycles = 0;

  double registers_base = 0;
  double registers_per_copy = 0;
  double registers_per_fragment = 0;
  double registers_for_mask = 0;

  double range_low = 0.8;
  double range_high = 1.25;

  Efficiency efficiency() const {
    return {.matrix = matrix_efficiency,
            .interference = interference,
            .stall = stall,
            .matrix_stall = matrix_stall,
            .collisions = collisions,
            .fill_conflicts = fill_conflicts,
            .load_latency = load_latency_cycles,
            .load_cost = load_cost,
            .link_queueing = link_queueing,
            .link_contention = link_contention,
            .neighbour_merge = neighbour_merge,
            .queue_softness = queue_softness,
            .multicast_link_share = multicast_link_share,
            .drift = drift};
  }
};

/// What a constant is fitted to.
enum class FitTarget { time, choice, traffic, order, registers, range };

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
  std::string like;                      ///< the family whose constants it starts from, if any
  std::string part_of;                   ///< the family whose plans it has a launch in, if it has no plans of its own
  std::vector<const TuningKey*> stated;  ///< the constants that it gives itself
  Tuning tuning;
};

class FittedConstants {
 public:
  /// Those compiled into the program.
  static const FittedConstants& shipped();

  /// Adds the families of a file's text.
  void read(std::string_view file, std::string_view text);
  std::string text_of(std::string_view file) const;

  /// Changes a constant, in this family and in those that take it from there.
  void set(std::string_view family, const TuningKey& key, double value);

  const Tuning& operator[](std::string_view family) const;
  const std::map<std::string, Family, std::less<>>& families() const { return families_; }

 private:
  void inherit();

  std::map<std::string, Family, std::less<>> families_;
};

}  // namespace tilecast
