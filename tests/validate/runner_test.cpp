#include "validate/runner.hpp"

#include "tests/store/samples.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"
#include "validate/counters.hpp"
#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

struct Faked {
  Scratch scratch;
  Runner runner{scratch.folder() / "runner"};

  Faked() { std::filesystem::create_symlink(TILECAST_SOURCE_DIR "/tests/validate/fake_runner.sh", runner.program()); }

  Record measure(Count m, Seconds limit = Seconds{60}) {
    return runner.measure(record_of({{"m", m}, {"n", Count{256}}}), limit);
  }
};

TEST_CASE_METHOD(Faked, "a runner describes its device and measures a case") {
  const Device device = runner.device();
  CHECK(device.sm_count == 132);
  CHECK(device.versions == record_of({{"runner", "1.2"}}));
  CHECK(measure(8)["measured_us"] == Value{100.0});
}

TEST_CASE_METHOD(Faked, "each fault of a runner costs one case") {
  const auto [m, cause] = GENERATE(table<Count, std::string>({{1001, "crashed"},
                                                              {1002, "gave no answer"},
                                                              {1004, "out of memory"},
                                                              {1005, "illegal address"},
                                                              {1006, "malformed reply"},
                                                              {1007, "has no time"}}));
  const Record failed = measure(m, Seconds{m == 1002 ? 0.2 : 60});
  CHECK_THAT(cell_text(failed["error"]), mentions(cause));
  CHECK_FALSE(number_in(failed, "measured_us"));
  CHECK(measure(8)["measured_us"] == Value{100.0});
}

TEST_CASE_METHOD(Faked, "a GPU that is gone stops the run instead of failing every case") {
  CHECK_THROWS_AS(measure(1008), NoGpuError);
}

TEST_CASE("a case's bytes are summed over its launches, and its occupancy is the longest launch's") {
  const std::vector<Record> launches = parse_profile(bytes_of(TILECAST_SOURCE_DIR "/tests/validate/ncu_decode.csv"));
  REQUIRE(launches.size() == 2);
  CHECK(counted_fields(launches) == record_of({{"measured_dram_read_bytes", Count{6450176 + 239360}},
                                               {"measured_dram_write_bytes", Count{0}},
                                               {"measured_l2_to_sm_bytes", Count{6477824 + 216320}},
                                               {"measured_blocks", Count{8}},
                                               {"measured_blocks_per_sm", Count{9}}}));
  CHECK(has_failed(counted_fields({})));
  CHECK(has_failed(counted_fields(parse_profile("\"ID\",\"dram__bytes_read.sum\"\n\"0\",\"n/a\"\n"))));
}

}  // namespace
}  // namespace tilecast
