#pragma once

#include "base/units.hpp"
#include "model/plan/plan.hpp"

// How an access falls on sectors, lines and banks.
namespace tilecast {

/// Rows in memory. The first starts at any multiple of `alignment` with equal chance.
struct RowPattern {
  double rows = 1;
  Bytes row_bytes = 0;
  Count pitch_bytes = 0;
  int alignment = 1;

  Bytes bytes() const { return rows * row_bytes; }
  bool is_contiguous() const { return rows <= 1 || row_bytes >= pitch_bytes; }

  /// The aligned units of this size that it touches, and those of them that it does not fill.
  double units(int unit_bytes) const;
  double partial_units(int unit_bytes) const;

  /// The passes through L1's 32 banks.
  double bank_passes() const;
};

/// The shape of one box of an access, and of the instructions that move it.
struct Requests {
  RowPattern box;  ///< its innermost rows, as far as the array has them
  RowPattern one;  ///< instruction
  Bytes element_bytes = 0;
  double issued = 0;  ///< instructions for the whole box, masked ones included
};

Requests requests_of(const Access& access, const Array& array, int element_bits);

}  // namespace tilecast
