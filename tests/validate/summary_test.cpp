#include "validate/summary.hpp"

#include "tests/store/samples.hpp"
#include "tests/support/catch.hpp"
#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

TEST_CASE("a summary keeps the worst cases, the earlier of two that tie, and judges them all") {
  RunSummary summary;
  for (Count size = 1; size <= 100; ++size)
    summary.add(gemm_case(size, 64, size == 70 ? 25 : size % 30 == 0 ? 50 : 100));
  const RunSummary::Family& family = summary.times.at("gemm.triton");
  REQUIRE(family.worst.size() == 2);
  CHECK(family.worst[0].problem["m"] == Value{Count{70}});
  CHECK(family.worst[1].problem["m"] == Value{Count{30}});
  CHECK(family.errors.accuracy().mean_pct == Approx(6));
  CHECK(summary.cases == 100);
  CHECK(summary.first.size() == RunSummary::first_kept);
}

TEST_CASE("a wrong result is listed before other failures, however late it comes") {
  RunSummary summary;
  for (Count size = 1; size <= 30; ++size) {
    StoredCase row = gemm_case(size, 64, {});
    row.measurement = failure(size % 15 == 0 ? "wrong result" : "out of memory");
    summary.add(row);
  }
  CHECK(summary.wrong == 2);
  CHECK(summary.unmeasured.count == 30);
  std::vector<double> listed;
  listed.reserve(summary.unmeasured.first.size());
  for (const StoredCase& row : summary.unmeasured.first) listed.push_back(*number_in(row.problem, "m"));
  CHECK(listed == std::vector<double>{15, 30, 1, 2, 3, 4, 5, 6, 7, 8});
}

}  // namespace
}  // namespace tilecast
