#include "kernels/microbench/microbench.hpp"

#include "tests/support/catch.hpp"

namespace tilecast {

TEST_CASE("every microbenchmark compiles, and keeps its loop's values in registers") {
  const DiskCache cache(TILECAST_BINARY_DIR "/kernel-cache");
  const int compute_capability = GENERATE(80, 89, 90);
  for (const Program& program : microbenchmark_programs(compute_capability)) {
    CAPTURE(compute_capability, program.file, program.defines);
    CHECK(compile(program, compute_capability, cache).local_bytes == 0);
  }
}

}  // namespace tilecast
