#include "triton/ir/checks.hpp"

#include <algorithm>

namespace tilecast::triton {
namespace {

using Shape = std::vector<int>;

class OpCheck {
 public:
  OpCheck(const Op& op, const Program& program) : op_(op), program_(program) {}

  bool holds() const {
    using enum Opcode;
    if (is_elementwise(op_.code)) return !op_.results.empty() && all_have(op_.results, out()) && operands_suit(out());
    if (moves_elements(op_.code)) return op_.results.size() == (op_.code == split ? 2 : 1) && moves_properly();
    if (touches_memory(op_.code)) return accesses_properly();
    switch (op_.code) {
      case constant:
      case undefined:
      case histogram:
        return op_.results.size() == 1;
      case program_id:
      case num_programs:
        return op_.results.size() == 1 && out().empty();
      case make_range:
        return op_.results.size() == 1 && out().size() == 1 && op_.number >= 0 && op_.number <= max_dimension;
      case make_descriptor:
        return op_.results.size() == 1 && op_.operands.size() % 2 == 1 && all_have(op_.operands, {});
      case dot:
        return op_.results.size() == 1 && out().size() >= 2 && in(0).size() == out().size() &&
               in(1).size() == out().size() && in(2) == out();
      case reduce:
      case scan:
        return has_axis() && op_.results.size() == op_.operands.size() && all_have(op_.operands, in(0)) &&
               all_have(op_.results, op_.code == scan ? in(0) : without_axis(in(0)));
      case gather:
        return op_.results.size() == 1 && has_axis() && in(1) == out() && in(0).size() == out().size();
      case for_loop:
      case while_loop:
        return loops_properly();
      case guard:
        return in(0).empty();
      default:
        return op_.results.empty();
    }
  }

 private:
  const Shape& in(std::size_t place) const { return program_.type(op_.operands[place]).shape; }
  const Shape& out() const { return program_.type(op_.results.front()).shape; }
  bool has_axis() const { return op_.number >= 0 && op_.number < std::ssize(in(0)); }

  Shape without_axis(Shape shape) const {
    shape.erase(shape.begin() + op_.number);
    return shape;
  }

  bool all_have(const std::vector<ValueId>& values, const Shape& shape) const {
    return std::ranges::all_of(values, [&](ValueId value) { return program_.type(value).shape == shape; });
  }

  bool operands_suit(const Shape& shape) const {
    return std::ranges::all_of(op_.operands, [&](ValueId value) {
      return program_.type(value).shape == shape || !program_.type(value).is_tensor();
    });
  }

  bool moves_properly() const {
    const Count before = program_.type(op_.operands[0]).elements();
    const Count after = program_.type(op_.results[0]).elements();
    switch (op_.code) {
      case Opcode::splat:
        return in(0).empty();
      case Opcode::broadcast:
        return std::ranges::equal(in(0), out(), [](int from, int to) { return from == to || from == 1; });
      case Opcode::expand_dims:
        return op_.number >= 0 && op_.number < std::ssize(out()) && before == after && without_axis(out()) == in(0);
      case Opcode::trans: {
        Shape places = op_.order;
        std::ranges::sort(places);
        if (places.size() != in(0).size() || places.size() != out().size()) return false;
        for (int place = 0; place < std::ssize(places); ++place) {
          if (places[place] != place) return false;
        }
        return std::ranges::equal(op_.order, out(), [&](int from, int side) { return in(0)[from] == side; });
      }
      case Opcode::cat:
      case Opcode::join:
        return in(0) == in(1) && after == 2 * before;
      case Opcode::split:
        return before == 2 * after && all_have(op_.results, out());
      default:
        return before == after;
    }
  }

  bool accesses_properly() const {
    const bool gives = is_load(op_.code) || op_.code == Opcode::atomic;
    if (op_.results.size() > (gives ? 1 : 0) || (is_load(op_.code) && op_.results.empty())) return false;
    if (through_descriptor(op_.code)) return in(0).empty() && program_.moved_type(op_).is_tensor();
    return program_.type(op_.operands[0]).pointers > 0 && operands_suit(in(0)) && all_have(op_.results, in(0)) &&
           program_.moved_type(op_).shape == in(0);
  }

  bool loops_properly() const {
    const std::size_t bounds = op_.code == Opcode::for_loop ? 3 : 0;
    if (op_.yields.size() + bounds != op_.operands.size() || op_.exits.size() != op_.results.size()) return false;
    for (std::size_t place = 0; place < op_.operands.size(); ++place) {
      if (in(place) != (place < bounds ? Shape() : program_.type(op_.yields[place - bounds]).shape)) return false;
    }
    return bounds > 0 || (op_.condition != none && !program_.type(op_.condition).is_tensor());
  }

  const Op& op_;
  const Program& program_;
};

}  // namespace

bool is_well_formed(const Op& op, const Program& program) { return OpCheck(op, program).holds(); }

}  // namespace tilecast::triton
