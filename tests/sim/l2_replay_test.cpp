#include "sim/l2_replay.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/toy.hpp"

namespace tilecast {
namespace {

constexpr Bytes slice = 1000;
constexpr Count side = 8;

/// A GEMM of 8 by 8 tiles on 4 SMs. Each tile reads the slice of its row and that of its column.
PricedPlan product(Count raster_group, Count steps = 1) {
  PricedLaunch launch{
      .block = {.threads = warp_threads},
      .grid = {.extent = {side, side, 1, 1}, .raster_group = raster_group, .steps = steps},
      .operands = {{.size = side * slice, .axes = Axes("1101")}, {.size = side * slice, .axes = Axes("1110")}},
      .roles = {{.actions = {{.kind = PricedAction::Kind::load, .bytes = {slice / steps, slice / steps}}}}}};
  return {.launches = {launch}};
}

using TrafficCounter = L2Traffic (*)(const PricedLaunch&, const Placement&, const CacheRules&);

L2Traffic traffic(const PricedPlan& plan, double l2_slices, Cache cache = Cache::cold,
                  TrafficCounter count = replay_l2_traffic) {
  Hardware hardware = toy::gpu(4);
  hardware.l2 = {.size_bytes = static_cast<Count>(l2_slices * slice),
                 .effective_fraction = 1,
                 .capacity_spread = 0.01,
                 .dirty_fraction = 1};
  hardware.l2.retained_fraction = 1;
  return count(plan.main(), place(plan.main(), hardware), CacheRules(plan, hardware, cache));
}

double slices_missed(const PricedPlan& plan, double l2_slices, Cache cache = Cache::cold) {
  return traffic(plan, l2_slices, cache).dram_read() / slice;
}

TEST_CASE("an L2 that holds the operands reads each once, in any order of tiles") {
  const PricedPlan plan = product(GENERATE(1, 2, 3, 8));
  CHECK(slices_missed(plan, 100) == Approx(16));
  CHECK(traffic(plan, 100, Cache::cold, estimate_l2_traffic).dram_read() == Approx(16 * slice));
}

TEST_CASE("an L2 that keeps nothing from wave to wave reads what each wave touches") {
  CHECK(slices_missed(product(1, 10), 1) == Approx(16 * (1 + 4)));
  CHECK(slices_missed(product(2, 10), 1) == Approx(16 * (2 + 2)));
  CHECK(slices_missed(product(8, 10), 1) == Approx(16 * (4 + 1)));
}

TEST_CASE("an L2 that cannot hold one step of a wave reads all that each tile asks for") {
  CHECK(slices_missed(product(2), 1) == Approx(64 * 2));
}

TEST_CASE("an L2 that holds a raster group's rows reads the columns once for each raster group") {
  CHECK(slices_missed(product(1), 7) == Approx(8 + 8 * 8));
  CHECK(slices_missed(product(2), 7) == Approx(8 + 4 * 8));
  CHECK(slices_missed(product(4), 7) == Approx(8 + 2 * 8));
}

TEST_CASE("the first wave's requests, distinct bytes and misses are kept apart") {
  const L2Traffic found = traffic(product(1), 100);
  const auto slices = [](const OperandReads& reads) {
    return std::array{reads.requested / slice, reads.distinct / slice, reads.missed / slice};
  };
  CHECK(slices(found.in(Wave::first)[0]) == std::array<double, 3>{4, 1, 1});
  CHECK(slices(found.in(Wave::first)[1]) == std::array<double, 3>{4, 4, 4});
  CHECK(slices(found.in(Wave::later)[0]) == std::array<double, 3>{60, 15, 7});
  CHECK(slices(found.in(Wave::later)[1]) == std::array<double, 3>{60, 60, 4});
}

TEST_CASE("a warm L2 helps only a call that fits in it") {
  CHECK(slices_missed(product(2), 100, Cache::warm) == 0);
  CHECK(slices_missed(product(2), 7, Cache::warm) == Approx(slices_missed(product(2), 7)));
}

TEST_CASE("tiles that stream a shared slice read only the part that their steps cover") {
  PricedPlan plan = product(side);
  PricedLaunch& launch = plan.launches.front();
  launch.grid = {
      .extent = {4, 1, 1, 1}, .steps = 10, .range = [](const TilePosition& tile) { return StepRange{0, tile[0] + 1}; }};
  launch.operands = {{.size = 10 * slice, .axes = Axes("1110"), .streamed = true}};
  launch.roles.front().actions.front().bytes = {slice};
  CHECK(traffic(plan, 100).in(Wave::first)[0].requested == Approx((1 + 2 + 3 + 4) * slice));
  CHECK(slices_missed(plan, 100) == Approx(4));
}

TEST_CASE("results that L2 has no room for go on to DRAM") {
  PricedPlan plan = product(2);
  PricedLaunch& launch = plan.launches.front();
  launch.operands = {{.size = side * side * slice, .written = true}};
  launch.roles.front().actions = {{.kind = PricedAction::Kind::store, .bytes = {slice}}};
  launch.kept_bytes = 64 * slice;
  CHECK(traffic(plan, 100).written == Approx(64 * slice));
  CHECK(traffic(plan, 100).written_back == 0);
  launch.kept_bytes = 10 * slice;
  CHECK(traffic(plan, 10).written_back == Approx(54 * slice));
}

}  // namespace
}  // namespace tilecast
