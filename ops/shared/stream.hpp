#pragma once

#include <string_view>
#include <vector>

#include "model/plan/plan.hpp"
#include "ops/chain.hpp"
#include "ops/request.hpp"

// PyTorch's launches that read some arrays once, do a little to each element, and write some arrays once.
namespace tilecast {

struct StreamArray {
  DType type = DType::bf16;
  Count elements = 0;             ///< distinct ones: fewer than the stream's if it is broadcast, more if it is reduced
  bool from_last_launch = false;  ///< an input that may still be in L2
  Count stride = 1;               ///< between the elements of an input that are read
  std::string_view part_of{};     ///< an array that the plan already has, if it is not a new one
};

enum class StreamCode {
  torch,         ///< PyTorch's kernel for contiguous arrays of one type, with wide accesses
  torch_scalar,  ///< its kernel for strided and broadcast arrays, which works out each element's addresses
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

  Count blocks = 0;        ///< that work through it in rounds; 0 where each block has one share
  int round_elements = 1;  ///< of each thread, in such a round
};

/// Adds the launch and its arrays. Only the request's fitted constants are read.
void add_stream_launch(const Stream& stream, const Context& request, Plan& plan);

/// The family of fitted constants behind a kind of code.
std::string_view stream_family(StreamCode code);

/// A plan of that one launch, with its operations and compulsory bytes.
Lowered stream_plan(const Stream& stream, const Context& request);

/// One operation of a chain as a launch of its own, which reads what the launch before wrote. `elements` go in, and
/// `maxpool` writes a quarter of them. A bias has `row` elements.
Stream single_operation(Op op, DType type, Count elements, Count row);

/// A launch that copies so many elements of a plan's array, or of a new one, into another.
Stream copy_stream(DType type, Count elements, std::string_view from, std::string_view to);

}  // namespace tilecast
