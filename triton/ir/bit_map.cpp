#include "triton/ir/bit_map.hpp"

#include <algorithm>
#include <bit>

namespace tilecast::triton {

BitMap::BitMap(const Op& op, const Program& program) {
  const Type& from = program.type(op.operands.front());
  const Type& to = program.type(op.results.front());
  count_ = std::popcount(from.all_bits());
  const auto move = [&](int dimension, int target) {
    for (int bit = 0; 1 << bit < from.shape[dimension]; ++bit)
      targets_[from.shift_of(dimension) + bit] = IndexBits{1} << (to.shift_of(target) + bit);
  };
  if (op.code == Opcode::trans) {
    for (int target = 0; target < to.rank(); ++target) move(op.order[target], target);
  } else if (op.code == Opcode::broadcast || op.code == Opcode::reduce) {
    const Count gone = op.code == Opcode::reduce ? op.number : from.rank();
    for (int dimension = 0; dimension < from.rank(); ++dimension) {
      if (dimension != gone) move(dimension, dimension - (dimension > gone ? 1 : 0));
    }
  } else {
    for (int bit = 0; bit < count_; ++bit) {
      const IndexBits own = IndexBits{1} << bit;
      targets_[bit] = op.code == Opcode::join ? own << 1U : op.code == Opcode::split ? own >> 1U : own;
    }
  }
}

IndexBits BitMap::to_result(IndexBits bits) const {
  IndexBits moved = 0;
  for (; bits != 0 && std::countr_zero(bits) < count_; bits &= bits - 1) moved |= targets_[std::countr_zero(bits)];
  return moved;
}

IndexBits BitMap::to_operand(IndexBits bits) const {
  IndexBits moved = 0;
  for (int bit = 0; bit < count_; ++bit) moved |= (targets_[bit] & bits) != 0 ? IndexBits{1} << bit : 0;
  return moved;
}

}  // namespace tilecast::triton
