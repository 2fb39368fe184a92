// The examples' CUDA twins in one unit, since nvcc takes longer over its own headers than over any of them.
#include <cuda_bf16.h>

#include "examples/twin.cuh"

namespace gemm {
#include "examples/swiglu.cu"
}
namespace gather {
#include "examples/embedding_bag.cu"
}
namespace grid {
#include "examples/stencil.cu"
}
