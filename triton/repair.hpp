#pragma once

namespace tilecast::triton {

/// One fault of a kernel that is taken as mended, to find what it costs.
struct Repair {
  enum class Kind { nothing, coalesce, pipeline, spill, hint };
  Kind kind = Kind::nothing;
  int subject = 0;  ///< the operation, or the argument of a hint
  int further = 0;  ///< operations after it that are mended too

  bool is(Kind wanted, int of) const { return kind == wanted && of >= subject && of <= subject + further; }
};

}  // namespace tilecast::triton
