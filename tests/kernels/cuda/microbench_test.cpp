#include "kernels/microbench/microbench.hpp"

#include "kernels/microbench/benchmarks.hpp"
#include "tests/support/catch.hpp"

namespace tilecast {

TEST_CASE("every microbenchmark compiles, and only that of spills keeps values in local memory") {
  const DiskCache cache(TILECAST_BINARY_DIR "/kernel-cache");
  const int compute_capability = GENERATE(80, 89, 90);
  const auto programs = microbenchmark_programs(compute_capability);
  compile_all(programs, compute_capability, cache);  // on every core; only `compile` says why one fails
  for (const Program& program : programs) {
    CAPTURE(compute_capability, program.file, program.defines);
    CHECK((compile(program, compute_capability, cache).local_bytes > 0) == (program == spill_program()));
  }
}

}  // namespace tilecast
