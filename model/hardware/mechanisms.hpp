#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The constants of an architecture's mechanisms that no microbenchmark isolates, and that are therefore fitted to all
// the recordings together. They are in hwspecs/architectures, and `mechanism_keys` says what each means.
namespace tilecast {

struct Mechanisms {
  double stall_cycles = 0;
  double control_stall_cycles = 0;
  double special_stall_cycles = 0;
  double async_stalls = 0;
  double issue_cycles = 0;
  double control_cycles = 0;
  double uniform_cycles = 0;
  double pipe_conflicts = 0;
  double barrier_skew = 0;
  double warp_hiding = 0;
  double collisions = 0;
  double async_collisions = 0;
  double async_crowding = 0;
  double fma_collisions = 0;
  double shared_collisions = 0;
  double longest_collision = 0;
  double drifting_collision = 0;
  double saturation_knee = 0;
  double mma_knee = 0;
  double async_knee = 0;
  double other_pipes_share = 0;
  double mma_interference = 0;
  double async_interference = 0;
  double async_shared_weight = 0;
  double async_holdup = 0;
  double drain_share = 0;
  double group_drains = 0;
  double epilogue_interference = 0;
  double fma_interference = 0;
  double fill_conflicts = 0;
  double copy_overlap = 0;
  double a_read_share = 0;
  double shared_softness = 0;
  double mma_access_share = 0;
  double plain_wavefronts = 0;
  double tag_scatter = 0;
  double store_wavefronts = 0;
  double atomic_wavefronts = 0;
  double copy_wavefronts = 0;
  double tag_wavefronts = 0;
  double zero_fill_wavefronts = 0;
  double l1_share = 0;
  double l1_edge = 0;
  double l1_hit_cost = 0;
  double plain_latency_cycles = 0;
  double slowest_line_cycles = 0;
  double straggler_cycles = 0;
  double busy_dram_cycles = 0;
  double lockstep_hits = 0;
  double follower_hits = 0;
  double late_release = 0;
  double issue_hold = 0;
  double queued_issue = 0;
  double copy_lead = 0;
  double least_copy_lead = 0;
  double store_hold = 0;
  double box_share = 0;
  double free_slot_share = 0;
  double producer_company = 0;
  double remote_arrive_cycles = 0;
  double asking_softness = 0;
  double split_sector_requests = 0;
  double odd_source_splits = 0;
  double copy_link_cost = 0;
  double partial_line_cost = 0;
  double tma_link_cost = 0;
  double tma_odd_link_cost = 0;
  double link_header_cost = 0;
  double atomic_link_cost = 0;
  double link_softness = 0;
  double plain_link_softness = 0;
  double dram_softness = 0;
  double store_coupling = 0;
  double queue_softness = 0;
  double plain_queueing = 0;
  double balance_loss = 0;
  double link_contention = 0;
  double uneven_reads = 0;
  double uneven_writes = 0;
  double uneven_blocks = 0;
  double tail_bunching = 0;
  double tail_room = 0;
  double drift = 0;
  double stray_distance = 0;
  double l2_read_cost = 0;
  double tma_odd_l2_cost = 0;
  double tma_straddle_cost = 0;
  double l2_spread_kib = 0;
  double hot_line_cost = 0;
  double multicast_read_cost = 0;
  double l2_write_cost = 0;
  double l2_header_cost = 0;
  double atomic_l2_cost = 0;
  double l2_line_cost = 0;
  double store_straddle_cost = 0;
  double wide_scatter_cost = 0;
  double tma_partial_cost = 0;
  double read_port_share = 0;
  double fill_read_cost = 0;
  double masked_line_cost = 0;
  double masked_link_cost = 0;
  double merge_gain = 0;
  double merge_span = 0;
  double pair_merging = 0;
  double copy_pair_merging = 0;
  double merge_decay = 0;
  double persistent_merge_decay = 0;
  double first_crowding = 0;
  double crowding_relief = 0;
  double cluster_merging = 0;
  double cluster_sharing = 0;
  double tma_merging = 0;
  double plain_merging = 0;
  double merge_line_power = 0;
  double short_read_cost = 0;
  double odd_row_cost = 0;
  double stream_cost = 0;
  double short_write_cost = 0;
  double write_back_cost = 0;
  double sparse_burst_cost = 0;
  double refill_cost = 0;
  double early_refills = 0;
  double kept_cost = 0;
  double free_room = 0;
  double free_waves = 0;
  double reuse_distance = 0;
  double pass_distance = 0;
  double cluster_start_cycles = 0;
  double tma_start_cycles = 0;
  double code_fetch_us = 0;
  double straight_code_us = 0;
  double prefetched_kib = 0;
  double first_blocks_us = 0;
  double ramp_us = 0;
  double ramp_mib = 0;
  double dispatch_softness = 0;
  double memset_us = 0;
  double events_us = 0;
  double stream_gap_us = 0;
  double merged_energy = 0;
  double fp64_energy = 0;
  double tf32_energy = 0;
  double async_energy = 0;
};

struct MechanismKey {
  std::string_view name;
  double Mechanisms::* member;
  double typical = 0;  ///< where a fit leaves it unless the measurements say otherwise
  std::string_view meaning;
};

std::span<const MechanismKey> mechanism_keys();

/// A file in hwspecs/architectures.
struct Architecture {
  std::string origin;
  int compute_capability = 0;               ///< the lowest that it stands for
  std::vector<const MechanismKey*> stated;  ///< the others are as in the file that states them all
  Mechanisms mechanisms;
};

/// From the texts of all the files, in their order.
std::vector<Architecture> read_architectures(std::span<const std::string_view> texts);

/// The latest that is no later than the GPU, or else the earliest.
const Architecture& architecture_of(int compute_capability, std::span<const Architecture> architectures);

std::shared_ptr<const Mechanisms> shipped_mechanisms(int compute_capability);

/// The text of an architecture's file, with these values in place of its own.
std::string with_mechanisms(std::string_view text, const Mechanisms& mechanisms);

}  // namespace tilecast
