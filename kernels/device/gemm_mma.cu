// The mma.sync loop on two matrices.
#include "mma_loop.cuh"

namespace {

struct MatrixRows {
  const Strip<a_depth_in_rows>& strip;

  template <int Parts>
  DEVICE void copy(u32 target, int step, int part) const {
    copy_tile<ATile, THREADS, COPY_BYTES, Parts>(target, strip.at_step(step), part);
  }
};

}  // namespace

extern "C" __global__ void __launch_bounds__(THREADS, MIN_BLOCKS) gemm_mma(GemmArguments gemm) {
  const GemmBlock block = locate_block(gemm);
  multiply_tile(gemm, block, MatrixRows{block.a});
}
