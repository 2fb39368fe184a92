#pragma once

#include "triton/compiler/compilation.hpp"

// How elements pass from thread to thread: by shuffles, or through shared memory.
namespace tilecast::triton {

struct Exchange {
  Work alone;  ///< that each thread does first
  Work together;
  Count scratch_bytes = 0;
};

/// Of a reduction, a scan, a gather or a histogram.
Exchange exchange_of(const Compilation& state, OpId op);

/// From a value's own layout to that of a use.
Exchange conversion_of(const Compilation& state, ValueId value, const Use& use);

/// Between the registers and shared memory, in either direction, as widely as they go.
Work shared_moves(const Type& type, const Layout& layout);

Work buffer_reads(const Compilation& state, ValueId value, const Use& use);

/// Of a load that a dot wants the other way round, element by element.
Work scattered_writes(const Compilation& state, OpId load);

}  // namespace tilecast::triton
