// Sectors, lines, banks and footprints, counted by hand.
#include "model/plan/builder.hpp"
#include "model/plan/reach.hpp"
#include "model/plan/requests.hpp"
#include "model/plan/steps.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {
namespace {

Array matrix_of(Count rows, Count columns) { return {.name = "a", .dtype = "fp32", .shape = {rows, columns}}; }

Access box_of(Side rows, Side columns, int width_bytes = 4) {
  return {.array = "a", .box = {rows, columns}, .width_bytes = width_bytes};
}

Ranges grid_of(double along_x, double along_y, double steps = 1) {
  return {.counts = {along_x, along_y, 1, 1, steps, 1, 1}, .mean_steps = steps};
}

TEST_CASE("a warp's words fill four sectors if they are aligned, and mostly spill into a fifth if not") {
  CHECK(RowPattern{1, 128, 0, 128}.units(sector_bytes) == 4);
  CHECK(RowPattern{1, 128, 0, 128}.partial_units(sector_bytes) == 0);
  CHECK(RowPattern{1, 128, 0, 4}.units(sector_bytes) == Approx(4 + 7.0 / 8));
  CHECK(RowPattern{1, 128, 0, 4}.partial_units(sector_bytes) == Approx(2 * 7.0 / 8));
  CHECK(RowPattern{1, 128, 0, 64}.units(line_bytes) == Approx(1.5));
}

TEST_CASE("words that lie apart take a sector each, until they are close enough to share") {
  CHECK(RowPattern{32, 4, 4096, 256}.units(sector_bytes) == 32);
  CHECK(RowPattern{32, 4, 8, 256}.units(sector_bytes) == 8);
}

TEST_CASE("a column meets in one bank where the pitch is a multiple of 32 words, and in none where it is odd") {
  CHECK(RowPattern{32, 4, 128, 256}.bank_passes() == 32);
  CHECK(RowPattern{32, 4, 64, 256}.bank_passes() == 16);
  CHECK(RowPattern{32, 4, 132, 256}.bank_passes() == 1);
}

TEST_CASE("the lanes of a request lie side by side, and go on into the next rows of a narrow box") {
  using namespace variables;
  const Requests wide = requests_of(box_of({64, 64 * x}, {256, 256 * y}, 16), matrix_of(4096, 4096), 32);
  CHECK(wide.issued == 64.0 * 256 / (32 * 4));
  CHECK(wide.one.rows == 1);
  CHECK(wide.one.units(sector_bytes) == 16);

  const Requests narrow = requests_of(box_of({64, 64 * x}, {8, 8 * y}), matrix_of(4096, 4096), 32);
  CHECK(narrow.issued == 64.0 * 8 / 32);
  CHECK(narrow.one.rows == 4);
  CHECK(narrow.one.units(sector_bytes) == 4);
  CHECK(narrow.one.units(line_bytes) == 4);
}

TEST_CASE("an odd pitch takes the alignment from every row") {
  using namespace variables;
  const Access row = box_of({1, x}, {32, 0});
  CHECK(requests_of(row, matrix_of(64, 4096), 32).one.units(sector_bytes) == 4);
  CHECK(requests_of(row, matrix_of(64, 4097), 32).one.units(sector_bytes) == Approx(4 + 7.0 / 8));
}

TEST_CASE("the tiles in one row of a GEMM's grid read the same slice of A, and all of them read it whole") {
  using namespace variables;
  const Reach reach = reach_of(box_of({128, 128 * x}, {32, 32 * step}), matrix_of(1024, 512), grid_of(8, 4, 16));
  CHECK(reach.inside == 1);
  CHECK(reach.tile.elements() == 128 * 512);
  CHECK(reach.launch.elements() == 1024 * 512);
  CHECK(reach.axes[0]);
  CHECK_FALSE(reach.axes[1]);
  CHECK(reach.advances);
}

TEST_CASE("what lies beyond an array's edge is masked, unless the side wraps") {
  using namespace variables;
  const Reach ragged = reach_of(box_of({128, 128 * x}, {32, 0}), matrix_of(192, 32), grid_of(2, 1));
  CHECK(ragged.inside == Approx(0.75));
  CHECK(ragged.launch.elements() == 192 * 32);
  CHECK(reach_of(box_of({128, 128 * x, true}, {32, 0}), matrix_of(192, 32), grid_of(2, 1)).inside == 1);
}

TEST_CASE("boxes that leave gaps touch less than lies between them, and a halo counts once") {
  using namespace variables;
  CHECK(reach_of(box_of({1, 4 * x}, {32, 0}), matrix_of(400, 32), grid_of(100, 1)).launch.rows == Approx(100));
  const Reach halo = reach_of(box_of({18, 16 * x}, {32, 0}), matrix_of(162, 32), grid_of(10, 1));
  CHECK(halo.tile.rows == 18);
  CHECK(halo.launch.rows == Approx(162));
}

TEST_CASE("as many random rows as a table has find 63% of it") {
  using namespace variables;
  Access rows = box_of({1, x}, {32, 0});
  rows.gather = {.dimension = 0, .count = 10'000};
  CHECK(reach_of(rows, matrix_of(10'000, 32), grid_of(10'000, 1)).distinct == Approx(0.632).epsilon(0.001));
  rows.gather->distinct = 100;
  CHECK(reach_of(rows, matrix_of(10'000, 32), grid_of(10'000, 1)).distinct == Approx(0.01));
}

TEST_CASE("a second pass over a row finds what the first has read, and a shifted box part of it") {
  using namespace variables;
  const Ranges once = grid_of(8, 1);
  const Access whole = box_of({1, x}, {1024, 0});
  CHECK(overlap(box_of({1, x}, {256, 256 * step}), grid_of(8, 1, 4), whole, once) == 1);
  CHECK(overlap(box_of({1, x}, {1024, 256}), once, whole, once) == Approx(0.75));
  CHECK(overlap(box_of({1, 2 * x}, {1024, 0}), once, whole, once) == 0);
}

TEST_CASE("a causal bound gives each tile the steps up to its diagonal, and a split shares them out") {
  using namespace variables;
  Grid causal{.tiles = {4, 1, 1, 1}, .steps = {.count = 8, .to = {{128 * x + 128, 64}}}};
  for (Count tile = 0; tile < 4; ++tile) CHECK(tile_grid_of(causal).steps_of({tile}).count == 2 * (tile + 1));
  CHECK(share_at_last_step(tile_grid_of(causal)) == 0.25);

  const TileGrid split = tile_grid_of({.tiles = {1, 3, 1, 1}, .steps = {.count = 8, .split = true}});
  CHECK(split.steps_of({0, 1}).first == 3);
  CHECK(split.steps_of({0, 1}).count == 3);
  CHECK(split.steps_of({0, 2}).count == 2);
}

}  // namespace
}  // namespace tilecast
