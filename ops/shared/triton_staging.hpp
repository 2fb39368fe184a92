#pragma once

#include "model/plan/plan.hpp"
#include "ops/shared/triton_thread_layout.hpp"

// How an operand that a loop loads gets through shared memory to its dot.
namespace tilecast {

struct DotOperand {
  DType type = DType::fp16;
  double stored_bytes = 0;  ///< of an element, with its share of any scales
  int depth = 0;            ///< the side that the dot sums over
  bool along_depth = true;  ///< the elements that follow one another in memory
  Count pitch = 0;          ///< in elements
  ThreadLayout results;     ///< of the dot, turned so that its rows are the operand's other side
};

struct Staging {
  int buffers = 0;         ///< that asynchronous copies fill ahead of the dot; 0 if the warps wait for their loads
  Count buffer_bytes = 0;  ///< of each
  Count step_bytes = 0;    ///< that the warps write from their registers in each step
  bool widened = false;    ///< the warps convert it, and so read it back as soon as they have written it
  Work transposition;      ///< in each step, to move elements one by one

  bool pipelined() const { return buffers > 0; }
  Count pipeline_bytes() const { return buffers * buffer_bytes; }
  bool transposed() const { return transposition.shared > 0; }
};

Staging triton_staging(const DotOperand& operand, const TritonDot& dot, int stages, const Hardware& hardware);

/// How far the assembler goes below the registers that a kernel wants.
struct RegisterSqueeze {
  double kept_share = 0.91;  // hand-set
  int fewest = 96;           // hand-set
};

/// The assembler gives up a few registers if another block then fits an SM.
double assembled_registers(double wanted, int threads, const Hardware& hardware, RegisterSqueeze squeeze = {});

}  // namespace tilecast
