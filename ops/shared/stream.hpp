#pragma once

#include <string_view>
#include <vector>

#include "model/cost/priced_plan.hpp"
#include "ops/chain.hpp"
#include "ops/request.hpp"

// Launches that read some arrays once, do a little to each element, and write some arrays once.
namespace tilecast {

struct StreamArray {
  DType type = DType::bf16;
  Count elements = 0;             ///< distinct ones: fewer than the stream's if it is broadcast, more if it is reduced
  bool from_last_launch = false;  ///< an input that may still be in L2
  Count stride = 1;               ///< between the elements of an input that are read
};

enum class StreamCode {
  torch,         ///< PyTorch's kernel for contiguous arrays of one type, with wide accesses
  torch_scalar,  ///< its kernel for strided and broadcast arrays, which works out each element's addresses
  own,           ///< our `simt`
};

struct Stream {
  Count elements = 0;  ///< that the threads share out
  std::vector<StreamArray> inputs;
  std::vector<StreamArray> outputs;
  OpCost each;  ///< element, without its loads, stores and conversions
  StreamCode code = StreamCode::torch;
  int paths = 1;                ///< that the threads of a warp branch into, each of which costs `each`
  int warps = 0;                ///< in a block; 0 for the code's usual number
  bool follows_writes = false;  ///< the launch before left L2 full of results, as one with `from_last_launch` does too
};

/// The family of fitted constants behind a kind of code.
std::string_view stream_family(StreamCode code);

/// Only the request's GPU and fitted constants are read. There must be an input.
PricedLaunch stream_launch(const Stream& stream, const Context& request);

/// A plan of that one launch, with its operations and compulsory bytes.
PricedPlan stream_plan(const Stream& stream, const Context& request);

/// One operation of a chain as a launch of its own, which reads what the launch before wrote. `elements` go in, and
/// `maxpool` writes a quarter of them. A bias has `row` elements.
Stream single_operation(Op op, DType type, Count elements, Count row, StreamCode code);

/// An operand's `dram_cost` in such a kernel, which never takes DRAM beyond its peak.
double stream_cost(const Hardware& hardware, const Tuning& tuning);

/// The `fma_ops` of so many instructions. Those beyond the `arithmetic` mostly go to the integer unit, so on an SM that
/// issues faster than it does fp32 they run beside it.
double issued_ops(double instructions, double arithmetic, const Hardware& hardware);

/// A launch with the constants that all memory-bound kernels share, whose blocks are handed out at the chip's pace.
PricedLaunch memory_bound_launch(const BlockResources& block, Count blocks, const Tuning& tuning);

/// Works out what such a launch leaves in L2, once its operands are known.
void keep_results_in_l2(PricedLaunch& launch, bool follows_writes, const Hardware& hardware, const Tuning& tuning);

}  // namespace tilecast
