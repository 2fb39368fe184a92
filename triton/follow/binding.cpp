#include "triton/follow/binding.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/errors.hpp"
#include "base/input/text.hpp"

namespace tilecast::triton {
namespace {

class Binder {
 public:
  explicit Binder(const KernelLaunch& launch) : launch_(launch) {}

  std::vector<Binding> run() {
    for (int given = 0; given < std::ssize(launch_.arguments); ++given) {
      if (bindings_.size() == program_.arguments.size()) refuse_count();
      const Argument& argument = launch_.arguments[given];
      argument.array() != nullptr ? bind_array(given, *argument.array()) : bind_number(given, argument);
    }
    if (bindings_.size() != program_.arguments.size()) refuse_count();
    return std::move(bindings_);
  }

 private:
  const Variable& next() const { return program_.values[program_.arguments[bindings_.size()]]; }

  [[noreturn]] void refuse_count() const {
    throw InputError(fmt::format(
        "args has {} entries, which do not match the {} arguments of {} ({}); list them in that order, without "
        "constexprs, None, and integers that are 1",
        launch_.arguments.size(), program_.arguments.size(), quote(program_.name),
        quote(fmt::format("{}", fmt::join(program_.argument_names, ", ")))));
  }

  [[noreturn]] void refuse(int given, const std::string& cause, std::string_view remedy) const {
    // One that is left out shifts all the others, and so is the likelier cause.
    const auto is_plain = [&](ValueId value) { return program_.type(value).descriptor_rank == 0; };
    if (launch_.arguments.size() != program_.arguments.size() && std::ranges::all_of(program_.arguments, is_plain))
      refuse_count();
    throw InputError(fmt::format("args: {} {} for the IR's argument {}, %{}; {}", quote(launch_.arguments[given].name),
                                 cause, bindings_.size() + 1, program_.argument_names[bindings_.size()], remedy));
  }

  void require_hint(int given, Count value, std::string_view what) const {
    const std::vector<Count>& promised = next().promises.divisibility;
    if (promised.empty() || value % promised.front() == 0) return;
    refuse(given, fmt::format("has {} {}, where Triton compiled a multiple of {}", what, value, promised.front()),
           "make the IR for these arguments");
  }

  void bind_number(int given, const Argument& argument) {
    const Type& type = next().type;
    if (type.pointers > 0 || type.descriptor_rank > 0) refuse(given, "is a number, where an array is needed", in_order);
    const Count* whole = std::get_if<Count>(&argument.value);
    if (type.is_float())
      return bindings_.push_back(
          {given, whole != nullptr ? static_cast<double>(*whole) : std::get<double>(argument.value)});
    if (whole == nullptr) refuse(given, "has a fraction, where an integer is needed", in_order);
    require_hint(given, *whole, "the value");
    bindings_.push_back({given, *whole});
  }

  void bind_array(int given, const ArrayArgument& array) {
    const Type& type = next().type;
    if (type.pointers == 0 && type.descriptor_rank == 0)
      refuse(given, "is an array, where a number is needed", in_order);
    const bool is_raw_descriptor = type.pointers > 0 && type.element_bits == 8 && next().promises.divisibility.empty();
    if (array.element_bytes != type.pointee_bytes() && !is_raw_descriptor) {
      refuse(given, fmt::format("is of {}, where elements of {} bytes are needed", array.dtype, type.pointee_bytes()),
             "make the IR for this type, or correct the order");
    }
    if (type.descriptor_rank > 0 && type.descriptor_rank != std::ssize(array.shape))
      refuse(given,
             fmt::format("has {} dimensions, where a descriptor of {} is needed", array.shape.size(),
                         type.descriptor_rank),
             in_order);
    require_hint(given, array.offset_bytes, "offset_bytes");
    const bool describes = type.descriptor_rank > 0;
    bindings_.push_back({given});

    // A descriptor is followed by its shape and strides. Where it has become a pointer, they come twice, around flags.
    const std::size_t rank = array.shape.size();
    const std::size_t left = program_.arguments.size() - bindings_.size();
    const std::size_t surplus = left - std::min(left, launch_.arguments.size() - given - 1);
    const auto bind_sides = [&] {
      for (const auto* sides : {&array.shape, &array.strides}) {
        for (const Count side : *sides) bindings_.push_back({given, side});
      }
    };
    if (describes) {
      if (surplus >= 2 * rank) bind_sides();
      return;
    }
    std::size_t flags = 0;
    while (are_integers(2 * rank + flags, 1, 1)) ++flags;
    if (rank == 0 || surplus < 4 * rank + flags || !are_integers(0, 2 * rank, 64) ||
        !are_integers(2 * rank + flags, rank, 32) || !are_integers(3 * rank + flags, rank, 64))
      return;
    bind_sides();
    bindings_.insert(bindings_.end(), flags, {given, Count{0}});
    bind_sides();
  }

  bool are_integers(std::size_t first, std::size_t count, int bits) const {
    first += bindings_.size();
    return first + count <= program_.arguments.size() &&
           std::all_of(
               program_.arguments.begin() + first, program_.arguments.begin() + first + count, [&](ValueId value) {
                 const Type& type = program_.type(value);
                 return type.pointers == 0 && type.descriptor_rank == 0 && !type.is_float() && type.bits() == bits;
               });
  }

  static constexpr std::string_view in_order = "list the arguments in the IR's order";

  const KernelLaunch& launch_;
  const Program& program_ = *launch_.program;
  std::vector<Binding> bindings_;
};

}  // namespace

std::vector<Binding> bind_arguments(const KernelLaunch& launch) { return Binder(launch).run(); }

}  // namespace tilecast::triton
