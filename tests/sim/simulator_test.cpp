#include "sim/simulator.hpp"

#include <map>
#include <numeric>
#include <set>

#include "model/closed_form/closed_form.hpp"
#include "model/cost/limit.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/toy.hpp"

namespace tilecast {
namespace {

using toy::gpu;
using toy::load;
using toy::work;
using Toy = toy::Kernel;

/// By the simulator, which has to say the same with and without its skips.
Cycles simulated(const Toy& kernel) {
  const Cycles played = simulate(kernel.costed(), toy::clock_mhz, {.skip_ahead = false}).cycles;
  CHECK(simulate(kernel.costed(), toy::clock_mhz).cycles == Approx(played));
  return played;
}

/// The same, in a case that is simple enough for the closed form to be exact.
Cycles timed(const Toy& kernel) {
  const Cycles cycles = simulated(kernel);
  CHECK(closed_form(kernel.costed(), toy::clock_mhz).cycles == Approx(cycles));
  return cycles;
}

template <typename Kind>
std::vector<Kind> events(const Toy& kernel, bool skip_ahead = true) {
  std::vector<Kind> seen;
  const auto keep = [&](const Event& event) {
    if (const Kind* wanted = std::get_if<Kind>(&event)) seen.push_back(*wanted);
  };
  simulate(kernel.costed(), toy::clock_mhz, {skip_ahead, keep});
  return seen;
}

TEST_CASE("with one slot a load and a multiplication take turns, and with two they overlap") {
  CHECK(timed(Toy(1, 10).pipeline(1, load(100, 200), 300)) == 10 * (100 + 200 + 300));
  CHECK(timed(Toy(1, 10).pipeline(2, load(100, 200), 300)) == 100 + 200 + 10 * 300);
  CHECK(timed(Toy(1, 10).pipeline(8, load(100, 200), 300)) == 100 + 200 + 10 * 300);
}

TEST_CASE("a pipeline that is short of its latency makes a buffer's steps in each round trip") {
  // A slot comes round in 10 + 890 + 100 cycles. The last burst starts after four of those.
  CHECK(timed(Toy(1, 10).pipeline(2, load(10, 890), 100)) == 4 * 1000 + 900 + 2 * 100);
  CHECK(timed(Toy(1, 10).pipeline(3, load(10, 890), 100)) == 3 * 1000 + 900 + 100);
  CHECK(timed(Toy(1, 10).pipeline(10, load(10, 890), 100)) == 900 + 10 * 100);
}

TEST_CASE("no number of slots makes a pipeline faster than its link") {
  const int stages = GENERATE(2, 4, 16);
  CHECK(timed(Toy(1, 10).pipeline(stages, load(400, 200), 100)) == 10 * 400 + 200 + 100);
}

TEST_CASE("the SMs that are at work share DRAM") {
  const auto reading = [](Count tiles) {
    return Toy(tiles, 4).on(gpu(4)).pipeline(4, load(10, 200).from_dram(125), 100);
  };
  CHECK(timed(reading(1)) == 4 * 125 + 200 + 100);
  CHECK(timed(reading(2)) == 4 * 250 + 200 + 100);
  CHECK(timed(reading(4)) == 4 * 500 + 200 + 100);
}

TEST_CASE("a running pipeline waits out its latency while it waits for DRAM") {
  CHECK(timed(Toy(1, 10).pipeline(4, load(10, 200).from_dram(500), 100)) == 10 * 500 + 100);
}

TEST_CASE("a role waits for a load that has no buffer") {
  CHECK(timed(Toy(1, 10).role({load(100, 200), work(50)})) == 10 * 350);
}

TEST_CASE("a slot that is held cannot be refilled until it is freed") {
  const auto with = [](const toy::Step& first, const toy::Step& second) {
    return Toy(1, 10).slots({1}).role({load(100, 200).fills(0)}).role({first, second});
  };
  CHECK(timed(with(work(100).takes(0), work(250))) == 10 * (300 + 100) + 250);
  CHECK(timed(with(work(100).holds(0), work(250).frees(0))) == 10 * (300 + 100 + 250));
}

TEST_CASE("blocks queue for a unit that they share") {
  CHECK(timed(Toy(2, 10).on(gpu(2)).role({work(100)})) == 1000);
  CHECK(timed(Toy(2, 10).on(gpu(1, 2)).role({work(100)})) == 2000);
}

TEST_CASE("more blocks hide a block's stalls, until the unit is full") {
  const auto with = [](int blocks) { return Toy(blocks, 10).on(gpu(1, blocks)).role({work(100).waits(200)}); };
  CHECK(simulated(with(1)) == 3000);
  CHECK(simulated(with(3)) == 3000);
  CHECK(simulated(with(4)) == 4000);
}

TEST_CASE("two consumer groups do one's softmax beside the other's matrix work") {
  const auto with = [](int groups) { return Toy(1, 10).role({work(100), work(100, Resource::special)}, groups); };
  CHECK(timed(with(1)) == 2000);
  CHECK(timed(with(2)) == 2000 + 100);
  CHECK(simulated(with(3)) == 3000 + 100);
}

TEST_CASE("a slot is free only when every consumer group is done with it") {
  CHECK(simulated(Toy(1, 10).slots({1}).role({load(100, 200).fills(0)}).role({work(100).takes(0)}, 2)) ==
        10 * (300 + 2 * 100));
}

TEST_CASE("a persistent block hides a tile's epilogue behind the next tile's loop") {
  const auto with = [](Cycles epilogue) {
    return Toy(4, 5)
        .slots({1})
        .role({work(100), work(0).in(Phase::epilogue).fills(0)})
        .role({work(epilogue, Resource::fma).in(Phase::epilogue).takes(0)});
  };
  CHECK(timed(with(300)) == 4 * (500 + 300));
  CHECK(timed(with(300).persistent()) == 4 * 500 + 300);
  CHECK(timed(with(800).persistent()) == 500 + 4 * 800);
}

TEST_CASE("a persistent block fills its pipeline once, and others for each tile") {
  CHECK(timed(Toy(3, 10).pipeline(2, load(100, 200), 300)) == 3 * (300 + 3000));
  CHECK(timed(Toy(3, 10).pipeline(2, load(100, 200), 300).persistent()) == 300 + 3 * 3000);
}

TEST_CASE("one tile more than the SMs hold costs a whole wave") {
  CHECK(timed(Toy(8, 10).on(gpu(4)).role({work(100)})) == 2000);
  CHECK(timed(Toy(9, 10).on(gpu(4)).role({work(100)})) == 3000);
}

TEST_CASE("a tail wave has the bandwidth of the idle SMs") {
  const auto reading = [](Count tiles) { return Toy(tiles, 10).on(gpu(4)).role({load(1, 0).from_dram(125)}); };
  CHECK(timed(reading(4)) == 10 * 500);
  CHECK(timed(reading(5)) == 10 * 500 + 10 * 125);
  CHECK(timed(reading(6)) == 10 * 500 + 10 * 250);
}

TEST_CASE("so has a long tile that started before the last short ones") {
  const Toy kernel = Toy({1000, 1, 1}).on(gpu(2)).role({load(10, 0).from_dram(100)});
  CHECK(simulate(kernel.costed(), toy::clock_mhz).cycles == Approx(1002 * 100).epsilon(0.02));
}

TEST_CASE("the next tile goes to the first slot that comes free") {
  const Toy long_last = Toy({1, 5, 2, 1, 4}).on(gpu(2)).role({work(100)});
  CHECK(simulated(long_last) == 100 * (1 + 2 + 1 + 4));
  CHECK(simulated(Toy({5, 4, 2, 1, 1}).on(gpu(2)).role({work(100)})) == 100 * (5 + 1 + 1));

  std::map<Count, std::tuple<int, Cycles, Cycles>> runs;
  for (const TileEvent& tile : events<TileEvent>(long_last)) runs[tile.tile] = {tile.sms.first, tile.start, tile.end};
  CHECK(runs ==
        decltype(runs){{0, {0, 0, 100}}, {1, {1, 0, 500}}, {2, {0, 100, 300}}, {3, {0, 300, 400}}, {4, {0, 400, 800}}});
}

TEST_CASE("a block speeds up when its neighbour is done") {
  CHECK(simulated(Toy(std::vector<Count>{2, 10}).on(gpu(1, 2)).role({work(100)})) == 2 * 200 + 8 * 100);
}

TEST_CASE("the timing tells work from waiting and from empty SMs") {
  const LaunchTiming timing = simulate(Toy(3, 10).on(gpu(2)).pipeline(1, load(100, 200), 300).costed(), toy::clock_mhz);
  CHECK(timing.cycles == 2 * 6000);
  CHECK(timing.occupied == 3 * 6000);
  CHECK(timing.working == 3 * 3000);
}

TEST_CASE("events give each action's role, start and end") {
  std::vector<std::tuple<int, Cycles, Cycles>> seen;
  const Toy kernel = Toy(1, 3).pipeline(2, load(100, 200), 400);
  for (const ActionEvent& event : events<ActionEvent>(kernel)) {
    CHECK(event.action == &kernel.launch.roles[event.role].actions.front());
    seen.emplace_back(event.role, event.start, event.end);
  }
  CHECK(seen ==
        decltype(seen){{0, 0, 300}, {0, 0, 400}, {1, 300, 700}, {0, 700, 1000}, {1, 700, 1100}, {1, 1100, 1500}});
}

TEST_CASE("a loop of a billion steps is skipped, and loses no cycle") {
  constexpr Count steps = 1'000'000'000;
  const Toy kernel = Toy(1, steps).pipeline(2, load(10, 890), 100);
  CHECK(simulate(kernel.costed(), toy::clock_mhz).cycles == steps / 2.0 * 1000 + 100);
  CHECK(events<ActionEvent>(kernel).size() < 100);
  CHECK_FALSE(events<LoopSkipEvent>(kernel).empty());
}

TEST_CASE("a grid of a trillion tiles is skipped, and keeps its tail wave") {
  constexpr Count tiles = 1'000'000'000'001;
  const Toy kernel = Toy(tiles, 10).on(gpu(4)).role({work(100)});
  CHECK(simulate(kernel.costed(), toy::clock_mhz).cycles == Approx(ceil_div(tiles, 4) * 1000.0).epsilon(1e-13));

  Count accounted = 0;
  for (const TileEvent& tile : events<TileEvent>(kernel)) accounted += tile.sms.count;
  for (const GridSkipEvent& skip : events<GridSkipEvent>(kernel)) accounted += skip.tiles;
  CHECK(accounted == tiles);
}

TEST_CASE("a skipped loop does not spend more bandwidth than its SM has saved up") {
  // The first tile leaves DRAM idle for 10,000 cycles. The second makes up for that over 400 steps, and then waits.
  Toy kernel = Toy(2, 1000).role({load(100, 0).from_dram(125), work(10'000).in(Phase::epilogue)});
  CHECK(simulated(kernel) == 2 * 1000 * 125 + 10'000);
}

TEST_CASE("a ramp that is too long for a sample takes the sum of its steps") {
  constexpr Count tiles = 1 << 24;
  Toy kernel = Toy(tiles, tiles).on(gpu(100)).role({work(1)});
  kernel.launch.grid.range = [](const TilePosition& tile) { return StepRange{0, tile[0] + 1}; };
  CHECK(simulate(kernel.costed(), toy::clock_mhz).cycles == Approx(0.5 * tiles * tiles / 100).epsilon(0.002));
}

TEST_CASE("a few SMs stand for all where the budget is short, and an observer still sees them all") {
  const int blocks = GENERATE(1, 2);
  const Count heads = GENERATE(2, 500);
  std::vector<Count> lengths(48);
  std::iota(lengths.begin(), lengths.end(), 1);
  Toy kernel = Toy(lengths).on(gpu(16, blocks)).role({work(300).in(Phase::prologue), work(100)});
  kernel.launch.grid.extent[3] = heads;

  const Cycles sampled = simulate(kernel.costed(), toy::clock_mhz, {.budget_us = 50}).cycles;
  CHECK(sampled == Approx(simulate(kernel.costed(), toy::clock_mhz, {.skip_ahead = false}).cycles).epsilon(0.01));

  std::set<int> sms;
  const auto note = [&](const Event& event) {
    if (const auto* tile = std::get_if<TileEvent>(&event)) sms.insert(tile->sms.first);
  };
  CHECK(simulate(kernel.costed(), toy::clock_mhz, {.observer = note, .budget_us = 50}).cycles == sampled);
  CHECK(sms.size() == 16);
}

TEST_CASE("without skipping, every step of every tile is played") {
  const Toy kernel = Toy(200, 50).role({work(100)});
  CHECK(events<ActionEvent>(kernel, false).size() == 10'000);
  CHECK(events<LoopSkipEvent>(kernel, false).empty());
  CHECK(events<GridSkipEvent>(kernel, false).empty());
}

TEST_CASE("the limit is the busiest resource, latency if none is half busy, or the launch if that is longer") {
  const auto limit = [](const Toy& kernel, double overhead_us = 0) {
    CostedLaunch costed = kernel.costed();
    costed.overhead_us = overhead_us;
    return limiting_resource(costed, simulated(kernel), toy::clock_mhz);
  };
  CHECK(limit(Toy(1, 10).role({work(100, Resource::special), work(50, Resource::shared)})) == "special");
  CHECK(limit(Toy(1, 10).pipeline(4, load(400, 200), 100)) == "l2");
  CHECK(limit(Toy(1, 10).pipeline(4, load(10, 200).from_dram(500), 100)) == "dram");
  CHECK(limit(Toy(1, 10).pipeline(2, load(10, 890), 100)) == "latency");
  CHECK(limit(Toy(1, 10).role({work(100)}), 2) == "launch");
}

}  // namespace
}  // namespace tilecast
