#include "model/hardware/mechanisms.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <utility>
#include <vector>

#include "base/embedded.hpp"

namespace tilecast {

std::span<const EmbeddedFile> architecture_files();

namespace {

constexpr std::array mechanism_table{
    MechanismKey{"stall_cycles", &Mechanisms::stall_cycles, 0.5,
                 "that a warp waits on its own results, for each instruction"},
    MechanismKey{"issue_cycles", &Mechanisms::issue_cycles, 1, "of a partition, for each instruction that it issues"},
    MechanismKey{"control_cycles", &Mechanisms::control_cycles, 0.3,
                 "further, for each control instruction, since some branch or wait"},
    MechanismKey{
        "pipe_conflicts", &Mechanisms::pipe_conflicts, 1,
        "of the time that issue slots and a slower pipe lose to each other, over that of two queues in series"},
    MechanismKey{"collisions", &Mechanisms::collisions, 1.5,
                 "of the wait for other blocks' work that a queue of one customer each would give"},
    MechanismKey{"async_collisions", &Mechanisms::async_collisions, 0.4,
                 "of that, where the matrix instruction is asynchronous and its warps do other work meanwhile"},
    MechanismKey{"shared_collisions", &Mechanisms::shared_collisions, 0.6,
                 "of that, for shared memory, which changes hands with every wavefront"},
    MechanismKey{"longest_collision", &Mechanisms::longest_collision, 0.8,
                 "of its own time on the busiest unit, the most that work waits for each other block"},
    MechanismKey{"drifting_collision", &Mechanisms::drifting_collision, 0.3,
                 "the same where no barrier holds warps together"},
    MechanismKey{
        "saturation_knee", &Mechanisms::saturation_knee, 1.6,
        "how sharply an SM's blocks pass from their own pace to that of the busiest unit, as the power of a norm"},
    MechanismKey{"mma_interference", &Mechanisms::mma_interference, 0.5,
                 "of other instructions' time in which `mma` cannot be fed"},
    MechanismKey{"async_interference", &Mechanisms::async_interference, 0.15,
                 "the same for `wgmma` and `tcgen05`, shared memory included"},
    MechanismKey{"async_holdup", &Mechanisms::async_holdup, 0.4,
                 "of that time in which the warps' own next `wgmma` is not issued, though another block's could run"},
    MechanismKey{"fma_interference", &Mechanisms::fma_interference, 0.2,
                 "of shared memory's time in which a GEMM's FMAs cannot issue"},
    MechanismKey{"fill_conflicts", &Mechanisms::fill_conflicts, 0.6,
                 "of TMA's writes to shared memory that keep the warps' accesses waiting"},
    MechanismKey{"copy_overlap", &Mechanisms::copy_overlap, 0.6,
                 "of an asynchronous instruction's reads of B, beside which copies pass through shared memory"},
    MechanismKey{"plain_wavefronts", &Mechanisms::plain_wavefronts, 1.5,
                 "the least that a load or a store takes of L1"},
    MechanismKey{"zero_fill_wavefronts", &Mechanisms::zero_fill_wavefronts, 4,
                 "further ones for a warp's `cp.async` that is masked, and writes zeros"},
    MechanismKey{"l1_share", &Mechanisms::l1_share, 0.5,
                 "of the L1 beside shared memory, at which half of what is read again is gone"},
    MechanismKey{"l1_hit_cost", &Mechanisms::l1_hit_cost, 1.7,
                 "of a hit's latency among a block's other loads, over a lone one's"},
    MechanismKey{"plain_latency_cycles", &Mechanisms::plain_latency_cycles, 80,
                 "by which the slowest of a block's plain loads outlasts a lone one"},
    MechanismKey{"slowest_line_cycles", &Mechanisms::slowest_line_cycles, 50,
                 "further while DRAM opens its pages, for each doubling of the sectors that a block first waits for"},
    MechanismKey{"copy_latency_cycles", &Mechanisms::copy_latency_cycles, 120,
                 "the same for `cp.async` and TMA, with the wait for them"},
    MechanismKey{"straggler_cycles", &Mechanisms::straggler_cycles, 350,
                 "by which DRAM serves the last line of a copy later than the first, while the others pass the link"},
    MechanismKey{
        "lockstep_hits", &Mechanisms::lockstep_hits, 0.3,
        "of the tiles that start together and share a slice, those that find it in L2 without waiting for its fetch"},
    MechanismKey{"follower_hits", &Mechanisms::follower_hits, 0.7, "the same of blocks that start when others end"},
    MechanismKey{"late_release", &Mechanisms::late_release, 0.2,
                 "of a step that passes before the asynchronous instructions of the step before are done"},
    MechanismKey{"split_sector_requests", &Mechanisms::split_sector_requests, 0.5,
                 "for each half sector of a `cp.async` whose source and target are out of step"},
    MechanismKey{"tma_link_cost", &Mechanisms::tma_link_cost, 1.3,
                 "on the link, of TMA's reads over a lone SM's plain ones"},
    MechanismKey{"multicast_link_share", &Mechanisms::multicast_link_share, 0.6,
                 "of that, for bytes that another block has asked for"},
    MechanismKey{"queue_softness", &Mechanisms::queue_softness, 2,
                 "how early a load's latency rises on the way to full bandwidth"},
    MechanismKey{
        "plain_queueing", &Mechanisms::plain_queueing, 0.4,
        "of DRAM's time for all the loads that warps wait for, by which each is late while DRAM has time to spare"},
    MechanismKey{"balance_loss", &Mechanisms::balance_loss, 0.2,
                 "further time where the SM and DRAM are equally busy, and each at times leaves the other idle"},
    MechanismKey{"link_contention", &Mechanisms::link_contention, 0.3,
                 "further time on an SM's link when the neighbour that shares it is at work too"},
    MechanismKey{"drift", &Mechanisms::drift, 0.03,
                 "of the blocks of later waves that have fallen out of step after 64 steps, with one on an SM; it "
                 "grows as the root of both"},
    MechanismKey{"l2_read_cost", &Mechanisms::l2_read_cost, 1, "of a kernel's reads in L2, over the microbenchmark's"},
    MechanismKey{"l2_spread_kib", &Mechanisms::l2_spread_kib, 32,
                 "of an array that is just large enough for its reads to keep all of L2's slices busy"},
    MechanismKey{"multicast_read_cost", &Mechanisms::multicast_read_cost, 0.7,
                 "the same for a multicast read, whose cluster keeps in step"},
    MechanismKey{"l2_write_cost", &Mechanisms::l2_write_cost, 1, "the same for writes"},
    MechanismKey{"read_port_share", &Mechanisms::read_port_share, 0.4,
                 "of a read's time in L2, in which no write can go on"},
    MechanismKey{"masked_line_cost", &Mechanisms::masked_line_cost, 3,
                 "in L2, of a line that TMA fills with zeros beyond the array's edge, over one that it reads"},
    MechanismKey{"masked_run_cost", &Mechanisms::masked_run_cost, 0.5,
                 "further, for each 128 such lines in a row, which come faster than reads would"},
    MechanismKey{"masked_link_cost", &Mechanisms::masked_link_cost, 0.5,
                 "further time on the link for such a line, over one that is read"},
    MechanismKey{"merge_gain", &Mechanisms::merge_gain, 1.8,
                 "of the merging in a GPC whose blocks keep in step, over the microbenchmark's, which the links limit"},
    MechanismKey{"merge_sharing", &Mechanisms::merge_sharing, 1.3,
                 "the power of the share of a GPC's reads that are repeats, with which they merge"},
    MechanismKey{"merge_crowding", &Mechanisms::merge_crowding, 0.25,
                 "the power of the blocks on an SM, with which fewer reads merge after the first wave"},
    MechanismKey{"cluster_merging", &Mechanisms::cluster_merging, 0.5,
                 "of that merging that is left where clusters are dealt to the GPCs in turn"},
    MechanismKey{"tma_merging", &Mechanisms::tma_merging, 0.7,
                 "the same for TMA's reads, which run ahead of their blocks"},
    MechanismKey{"short_read_cost", &Mechanisms::short_read_cost, 0.06,
                 "further time in DRAM for a box whose rows are one line long"},
    MechanismKey{"stream_cost", &Mechanisms::stream_cost, 0.03,
                 "the same where each block reads a run of its own, step by step"},
    MechanismKey{"short_write_cost", &Mechanisms::short_write_cost, 0.16, "the same for writes"},
    MechanismKey{"write_back_cost", &Mechanisms::write_back_cost, 1,
                 "in DRAM, of a kernel's write-backs over the microbenchmark's"},
    MechanismKey{"sparse_burst_cost", &Mechanisms::sparse_burst_cost, 0.6,
                 "the same where only one burst of an open page is used"},
    MechanismKey{"refill_cost", &Mechanisms::refill_cost, 3,
                 "in DRAM, of a partly written sector over the read of a whole one"},
    MechanismKey{"kept_cost", &Mechanisms::kept_cost, 1,
                 "of the time that writing back would take, for results that L2 takes in while reads go on"},
    MechanismKey{"free_room", &Mechanisms::free_room, 0.6, "of L2's room for results that fills at no such cost"},
    MechanismKey{"free_waves", &Mechanisms::free_waves, 1, "at which that cost has reached half"},
    MechanismKey{"free_mib", &Mechanisms::free_mib, 1.5, "of results, at which it has reached half"},
    MechanismKey{"reuse_distance", &Mechanisms::reuse_distance, 0.7,
                 "of the bytes between two launches' uses of an array, that count against L2's effective size"},
    MechanismKey{
        "pass_distance", &Mechanisms::pass_distance, 1.7,
        "the same between two passes of a block over its own data, of the resident blocks' mean bytes in a pass"},
    MechanismKey{"cluster_start_cycles", &Mechanisms::cluster_start_cycles, 300,
                 "for the blocks of a cluster to start and to meet"},
    MechanismKey{"tma_start_cycles", &Mechanisms::tma_start_cycles, 600,
                 "for a block to set up its barriers and fetch its tensor maps"},
    MechanismKey{"ramp_us", &Mechanisms::ramp_us, 0.25,
                 "that DRAM loses at a launch's start and end, when only some of its channels have work"},
    MechanismKey{"ramp_mib", &Mechanisms::ramp_mib, 3, "of reads, at which that loss has reached two thirds"},
    MechanismKey{"memset_us", &Mechanisms::memset_us, 0.8, "of a memset of a few bytes"},
    MechanismKey{"events_us", &Mechanisms::events_us, 3, "between two events with nothing between them"},
    MechanismKey{"stream_gap_us", &Mechanisms::stream_gap_us, 1.4, "between two launches of a stream"},
    MechanismKey{"merged_energy", &Mechanisms::merged_energy, 0.4,
                 "of a read's energy, where its GPC has merged it with another"},
    MechanismKey{"fp64_energy", &Mechanisms::fp64_energy, 0.4, "of a busy tensor core's power, in fp64"},
};

}  // namespace

std::span<const MechanismKey> mechanism_keys() { return mechanism_table; }

std::vector<Architecture> read_architectures(std::span<const std::string_view> texts) {
  std::vector<Architecture> architectures;
  for (const std::string_view text : texts) {
    const auto document = nlohmann::ordered_json::parse(text);
    Architecture& own =
        architectures.emplace_back(Architecture{document.at("origin"), document.at("compute_capability")});
    for (const MechanismKey& key : mechanism_table) {
      if (!document.at("mechanisms").contains(key.name)) continue;
      own.stated.push_back(&key);
      own.mechanisms.*key.member = document.at("mechanisms").at(key.name);
    }
  }
  const Architecture whole =
      std::ranges::max(architectures, {}, [](const Architecture& each) { return each.stated.size(); });
  for (Architecture& architecture : architectures) {
    const Mechanisms own = std::exchange(architecture.mechanisms, whole.mechanisms);
    for (const MechanismKey* key : architecture.stated) architecture.mechanisms.*key->member = own.*key->member;
  }
  return architectures;
}

const Architecture& architecture_of(int compute_capability, std::span<const Architecture> architectures) {
  return *std::ranges::min_element(architectures, {}, [&](const Architecture& each) {
    return std::pair(each.compute_capability > compute_capability,
                     std::abs(each.compute_capability - compute_capability));
  });
}

std::shared_ptr<const Mechanisms> shipped_mechanisms(int compute_capability) {
  static const auto architectures = [] {
    std::vector<std::string_view> texts;
    for (const EmbeddedFile& file : architecture_files()) texts.push_back(file.text);
    return std::make_shared<const std::vector<Architecture>>(read_architectures(texts));
  }();
  return {architectures, &architecture_of(compute_capability, *architectures).mechanisms};
}

std::string with_mechanisms(std::string_view text, const Mechanisms& mechanisms) {
  auto document = nlohmann::ordered_json::parse(text);
  auto& values = document["mechanisms"];
  for (const MechanismKey& key : mechanism_table) {
    if (values.contains(key.name)) values[key.name] = mechanisms.*key.member;
  }
  return document.dump(2) + "\n";
}

}  // namespace tilecast
