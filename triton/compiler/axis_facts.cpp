#include "triton/compiler/axis_facts.hpp"

#include <algorithm>
#include <utility>

#include "triton/ir/bit_map.hpp"

namespace tilecast::triton {
namespace {

constexpr Count most_divisible = Count{1} << 30;
constexpr int most_rounds = 8;  // through the loops, whose facts only weaken

Count power_in(Count value) {
  const auto bits = static_cast<std::uint64_t>(value) | most_divisible;
  return static_cast<Count>(bits & -bits);
}

Count product(Count first, Count second) { return std::min(first * second, most_divisible); }

Axis weakest(const Axis& first, const Axis& second) {
  return {std::min(first.contiguity, second.contiguity), std::min(first.divisibility, second.divisibility),
          std::min(first.constancy, second.constancy)};
}

/// That holds of every element, and not only of the first of a run.
Count of_each(const Axis& axis, int element_bytes = 1) {
  return axis.contiguity > 1 ? std::min<Count>(element_bytes, axis.divisibility) : axis.divisibility;
}

/// A run that counts up stays on one side of a constant, and between two of its multiples, for so long.
Count aligned_run(const Axis& counting, const Axis& constant) {
  return std::min({counting.contiguity, constant.constancy, counting.divisibility, constant.divisibility});
}

/// The compiler sees that of a division only along a whole side.
Count divided_run(const Axis& counting, const Axis& constant, int side) {
  return counting.contiguity == side && constant.constancy == side ? aligned_run(counting, constant) : 1;
}

class Prover {
 public:
  Prover(const Program& program, ValueId hinted) : program_(program), facts_(program.values.size()) {
    for (const ValueId argument : program.arguments) {
      set(argument, unknown(argument));
      if (argument == hinted) facts_[argument].axes.front().divisibility = hinted_divisor;
    }
  }

  std::vector<AxisFacts> run() {
    for (int round = 0; round < most_rounds && std::exchange(changed_, false); ++round) {
      for (OpId id = 0; id < program_.size(); id = program_.after(id)) visit(program_.ops[id]);
      for (const Op& op : program_.ops) {
        for (std::size_t place = 0; is_loop(op.code) && place < op.yields.size(); ++place)
          changed_ = weaken(op.arguments[place], op.yields[place]) || changed_;
      }
      changed_ = changed_ || (round == 0 && has_while_);
    }
    return std::move(facts_);
  }

 private:
  AxisFacts unknown(ValueId value) const {
    const Type& type = program_.type(value);
    return {
        .axes = std::vector<Axis>(std::max(type.rank(), 1)), .varying = type.all_bits(), .is_data = type.is_float()};
  }

  AxisFacts uniform(ValueId value, Count divisibility) const {
    AxisFacts facts = unknown(value);
    facts.varying = 0;
    for (std::size_t at = 0; at < facts.axes.size(); ++at) facts.axes[at] = {1, divisibility, side(value, at)};
    return facts;
  }

  int side(ValueId value, std::size_t dimension) const {
    return program_.type(value).is_tensor() ? program_.type(value).shape[dimension] : 1;
  }

  /// A value that has not been reached yet, or that is a combiner's, is unknown.
  const AxisFacts& of(ValueId value) {
    if (facts_[value].axes.empty()) facts_[value] = unknown(value);
    return facts_[value];
  }

  void set(ValueId value, AxisFacts facts) {
    const Promises& promises = program_.values[value].promises;
    for (const auto& [promised, member] :
         {std::pair(&promises.divisibility, &Axis::divisibility), std::pair(&promises.contiguity, &Axis::contiguity),
          std::pair(&promises.constancy, &Axis::constancy)}) {
      for (std::size_t at = 0; at < facts.axes.size() && !promised->empty(); ++at)
        facts.axes[at].*member = power_in((*promised)[std::min(at, promised->size() - 1)]);
    }
    facts_[value] = std::move(facts);
  }

  bool weaken(ValueId argument, ValueId arriving) {
    const AxisFacts other = of(arriving);
    if (facts_[argument].axes.empty()) facts_[argument] = other;
    AxisFacts facts = facts_[argument];
    for (std::size_t at = 0; at < facts.axes.size(); ++at) facts.axes[at] = weakest(facts.axes[at], other.axes[at]);
    if (facts.constant != other.constant) facts.constant.reset();
    facts.offsets =
        (facts.offsets | ~facts.varying) & (other.offsets | ~other.varying) & (facts.varying | other.varying);
    facts.varying |= other.varying;
    facts.is_data = facts.is_data || other.is_data;
    return std::exchange(facts_[argument], facts) != facts;
  }

  void visit(const Op& op) {
    if (is_loop(op.code)) return visit_loop(op);
    for (const ValueId result : op.results) set(result, result_of(op, result));
  }

  void visit_loop(const Op& op) {
    for (int place = 0; place < std::ssize(op.yields); ++place)
      weaken(op.arguments[place], program_.first_value(op, place));
    has_while_ = has_while_ || op.code == Opcode::while_loop;
    if (op.code == Opcode::for_loop) {
      const Count first = of(op.operands[0]).axes.front().divisibility;
      set(op.arguments.back(),
          uniform(op.arguments.back(), std::min(first, of(op.operands[2]).axes.front().divisibility)));
    }
    for (std::size_t place = 0; place < op.results.size(); ++place) set(op.results[place], of(op.exits[place]));
  }

  AxisFacts result_of(const Op& op, ValueId result) {
    AxisFacts facts = unknown(result);
    if (op.code == Opcode::constant || op.code == Opcode::undefined) {
      const bool whole = !program_.type(result).is_float();
      facts = uniform(result, whole ? power_in(op.number) : 1);
      facts.constant = op.number;
      facts.is_data = false;
    } else if (op.code == Opcode::make_range) {
      facts.axes.front() = {side(result, 0), power_in(op.number), 1};
      facts.offsets = facts.varying;
    } else if (moves_elements(op.code)) {
      facts = moved(op, result);
    } else if (is_elementwise(op.code) || op.code == Opcode::load) {
      facts = elementwise(op, result);
    } else if (op.code != Opcode::program_id && op.code != Opcode::num_programs) {
      facts.is_data = true;
    }
    return facts;
  }

  AxisFacts moved(const Op& op, ValueId result) {
    const AxisFacts from = of(op.operands.front());
    const Type& before = program_.type(op.operands.front());
    const BitMap map(op, program_);
    AxisFacts facts = op.code == Opcode::splat ? uniform(result, from.axes.front().divisibility) : unknown(result);
    facts.is_data = std::ranges::any_of(op.operands, [&](ValueId operand) { return of(operand).is_data; });
    if (op.operands.size() > 1) return facts;
    facts.constant = from.constant;
    facts.varying = map.to_result(from.varying);
    facts.offsets = map.to_result(from.offsets);
    if (op.code == Opcode::expand_dims && before.is_tensor()) {
      Count divisibility = most_divisible;
      for (const Axis& axis : from.axes) divisibility = std::min(divisibility, of_each(axis));
      facts.axes = from.axes;
      facts.axes.insert(facts.axes.begin() + op.number, {1, divisibility, 1});
    }
    for (int at = 0; at < before.rank() && (op.code == Opcode::broadcast || op.code == Opcode::trans); ++at) {
      facts.axes[at] = from.axes[op.code == Opcode::trans ? op.order[at] : at];
      if (op.code == Opcode::broadcast && before.shape[at] == 1)
        facts.axes[at] = {1, from.axes[at].divisibility, side(result, at)};
    }
    return facts;
  }

  AxisFacts elementwise(const Op& op, ValueId result) {
    const Type& type = program_.type(result);
    AxisFacts facts = unknown(result);
    facts.varying = 0;
    IndexBits curved = 0;
    for (const ValueId operand : op.operands) {
      facts.varying |= of(operand).varying;
      curved |= of(operand).varying & ~of(operand).offsets;
      facts.is_data = facts.is_data || of(operand).is_data || op.code == Opcode::load;
    }
    const bool scales = (op.code == Opcode::multiply || op.code == Opcode::shift_left) &&
                        (of(op.operands[0]).constant || of(op.operands[1]).constant);
    const bool keeps = op.code == Opcode::resize || op.code == Opcode::bitcast;
    const bool adds = op.code == Opcode::add || op.code == Opcode::add_pointer || op.code == Opcode::subtract;
    if ((adds || scales || keeps) && !type.is_float()) facts.offsets = facts.varying & ~curved;
    if (keeps) facts.constant = of(op.operands[0]).constant;
    for (std::size_t at = 0; at < facts.axes.size(); ++at) {
      facts.axes[at] = axis_of(op, at, side(result, at), type.is_float());
      if (!type.is_tensor() || op.code == Opcode::load) continue;
      const Count same = std::min<Count>(facts.axes[at].constancy, type.shape[at]);
      facts.varying &= ~(static_cast<IndexBits>(same - 1) << type.shift_of(static_cast<int>(at)));
    }
    return facts;
  }

  Axis axis_of(const Op& op, std::size_t dimension, int length, bool is_float) {
    const auto operand = [&](std::size_t place) {
      const std::vector<Axis>& axes = of(op.operands[place]).axes;
      return program_.type(op.operands[place]).is_tensor() ? axes[dimension] : Axis{1, axes[0].divisibility, length};
    };
    Count same = length;
    for (std::size_t place = 0; place < op.operands.size(); ++place) same = std::min(same, operand(place).constancy);
    if (is_float || op.operands.empty()) return {1, 1, same};
    const Axis left = operand(0);
    const Axis right = operand(op.operands.size() > 1 ? 1 : 0);
    const std::optional<Count> by = of(op.operands.back()).constant;
    const Count shift = Count{1} << std::clamp<Count>(by.value_or(0), 0, 30);
    switch (op.code) {
      case Opcode::resize:
      case Opcode::bitcast:
        return left;
      case Opcode::add:
      case Opcode::add_pointer: {
        const int unit = op.code == Opcode::add ? 1 : program_.type(op.operands[0]).pointee_bytes();
        const Count run =
            std::max(std::min(left.constancy, right.contiguity), std::min(left.contiguity, right.constancy));
        const auto start = [&](const Axis& axis, int bytes) {
          return axis.contiguity > run ? std::min(axis.divisibility, run * bytes) : axis.divisibility;
        };
        return {run, std::min(start(left, unit), product(start(right, 1), unit)), same};
      }
      case Opcode::subtract:
        return {std::min(left.contiguity, right.constancy), std::min(left.divisibility, of_each(right)), same};
      case Opcode::multiply:
        if (by == 1 || of(op.operands[0]).constant == 1) return by == 1 ? left : right;
        return {1, product(of_each(left), of_each(right)), same};
      case Opcode::divide:
        if (by == 1) return left;
        return {1, by && power_in(*by) == *by ? std::max<Count>(of_each(left) / *by, 1) : 1,
                std::max(same, divided_run(left, right, length))};
      case Opcode::remainder:
        return {divided_run(left, right, length),
                right.constancy > 1 || length == 1 ? std::min(left.divisibility, right.divisibility) : 1, same};
      case Opcode::shift_left:
        return {1, product(of_each(left), shift), same};
      case Opcode::shift_right:
        return {1, by ? std::max<Count>(of_each(left) / shift, 1) : 1, same};
      case Opcode::compare: {
        const bool upwards = op.word.ends_with("lt") || op.word.ends_with("ge");
        const bool downwards = op.word.ends_with("gt") || op.word.ends_with("le");
        return {1, 1, std::max(same, upwards ? aligned_run(left, right) : downwards ? aligned_run(right, left) : 1)};
      }
      case Opcode::minimum:
      case Opcode::maximum:
        return weakest(left, right);
      case Opcode::select: {
        const Axis either = weakest(right, operand(2));
        const Count run = std::min(either.contiguity, left.constancy);
        const bool cut = std::max(right.contiguity, operand(2).contiguity) > run;
        return {run, cut ? std::min(either.divisibility, run) : either.divisibility, same};
      }
      default:
        return {1, 1, same};
    }
  }

  const Program& program_;
  std::vector<AxisFacts> facts_;
  bool changed_ = true;
  bool has_while_ = false;
};

}  // namespace

std::vector<AxisFacts> axis_facts(const Program& program, ValueId hinted) { return Prover(program, hinted).run(); }

}  // namespace tilecast::triton
