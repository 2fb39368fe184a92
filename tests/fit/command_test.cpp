#include <algorithm>
#include <filesystem>

#include "fit/census.hpp"
#include "fit/flags.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/scratch.hpp"

using namespace tilecast;

namespace {

FitFlags flags_of(std::vector<std::string> words) {
  words.insert(words.begin(), "tilecast-fit");
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return read_flags(static_cast<int>(words.size()), pointers.data());
}

}  // namespace

TEST_CASE("the fitter takes a job's options, and refuses those that it would pass over") {
  const FitFlags flags = flags_of({"--sample", "40", "a.csv", "--leave-out"});
  CHECK(flags.job == FitJob::leave_out);
  CHECK(flags.sample == 40);
  CHECK(flags.tables == std::vector<std::string>{"a.csv"});
  CHECK(flags_of({"--family", "fa3"}).job == FitJob::constants);
  CHECK_THROWS_WITH(flags_of({"--leave-out", "--instructions"}), "--instructions does not go with --leave-out");
  CHECK_THROWS_WITH(flags_of({"--leave-out", "--write"}), "--write does not go with --leave-out");
  CHECK_THROWS_WITH(flags_of({"--sample", "0"}), mentions("--sample must be from 1"));
}

TEST_CASE("fitted constants are counted once, by their owner, with those on a bound") {
  const Checkout source{TILECAST_SOURCE_DIR};
  const Scratch scratch;
  scratch.write("ops/instructions.json", R"({"kernels": {"toy": {"step": [1, 2, 3]}}})");
  scratch.write("ops/collective/nccl.json", source_text(source.collectives_file()));
  scratch.write("ops/fitted/toy.json", R"({
    "toy": {"origin": "fit", "constants": {"first_fetches": 0, "step_waits": 5, "raster_mib": 20}},
    "twin": {"origin": "fit", "constants": {"step_waits": 6}}})");
  scratch.write("hwspecs/architectures/toy.json",
                R"({"compute_capability": 90, "origin": "fit", "mechanisms": {"collisions": 2, "drift": 0}})");
  scratch.write("hwspecs/toy.json", R"({"extends": "h100", "name": "toy",
    "power.droop_slope": {"value": 0.3, "origin": "fit: a test"},
    "links.nvlink_achieved": {"value": 0.8889, "origin": "fit: a test"}})");

  scratch.write("model/toy.cpp", "double a = 1;  // hand-set\ndouble b = 2;\ndouble c = 3;  // hand-set: a reason\n");
  scratch.write("triton/compiler/toy.cpp", "double a = 1;  // hand-set\n");

  const std::vector<OwnedConstants> owners = constants_by_owner({scratch.folder()});
  REQUIRE(owners.size() == 7);
  const auto check = [&](std::size_t place, const std::string& owner, int constants, int on_a_bound) {
    CHECK(owners[place].owner == owner);
    CHECK(owners[place].constants == constants);
    CHECK(owners[place].on_a_bound == on_a_bound);
  };
  check(0, "family toy", 3, 2);
  check(1, "family twin", 1, 0);
  check(2, "mechanisms toy", 2, 1);
  check(3, "spec toy", 2, 1);
  CHECK(owners[4].owner == "collectives");
  check(5, "hand-set in model", 2, 0);
  check(6, "hand-set in triton", 1, 0);
}

TEST_CASE("there are at most 450 fitted constants, and none is on a bound") {
  int constants = 0;
  for (const OwnedConstants& owned : constants_by_owner({TILECAST_SOURCE_DIR})) {
    INFO(owned.owner);
    CHECK(owned.on_a_bound == 0);
    constants += owned.constants;
  }
  CHECK(constants <= 450);
}
