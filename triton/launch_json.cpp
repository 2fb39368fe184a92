#include "triton/launch_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/errors.hpp"
#include "base/input/json.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "base/suggest.hpp"
#include "triton/ir/program.hpp"

namespace tilecast::triton {
namespace {

using Json = nlohmann::ordered_json;

constexpr int deepest_json = 8;
constexpr std::size_t most_arguments = 4096;
constexpr std::size_t most_sides = 32;
constexpr Count most_array_bytes = Count{1} << 44;

constexpr std::array<std::string_view, 10> launch_members{
    "ir", "grid", "warps", "stages", "ctas", "args", "registers", "shared_bytes", "spill_bytes", "max_registers"};
constexpr std::array<std::string_view, 6> array_members{"dtype",  "shape",        "strides",
                                                        "buffer", "offset_bytes", "values"};

bool passes_through(std::string_view name) {
  return name == "label" || name == "problem" || name.starts_with("measured_") || name.starts_with("seen_");
}

Count whole_number(const Json& value, std::string_view name, Count least, Count most) {
  const double number = value.is_number() ? value.get<double>() : std::nan("");
  if (number >= static_cast<double>(least) && number <= static_cast<double>(most) && number == std::floor(number))
    return value.is_number_float() ? static_cast<Count>(number) : value.get<Count>();
  throw InputError(fmt::format("{} is {}, and takes a whole number from {} to {}", name,
                               quote(value.dump(-1, ' ', false, Json::error_handler_t::replace)), least, most));
}

const Json* member(const Json& object, std::string_view name) {
  const auto found = object.find(name);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

const Json& needed(const Json& object, std::string_view name) {
  if (const Json* found = member(object, name)) return *found;
  throw InputError(fmt::format("it has no {}; add it", quote(name)));
}

template <typename Number>
std::optional<Number> optional_number(const Json& object, std::string_view name, Count least, Count most) {
  const Json* found = member(object, name);
  return found == nullptr ? std::nullopt : std::optional(static_cast<Number>(whole_number(*found, name, least, most)));
}

/// A list of one may go without its brackets.
std::vector<Count> whole_numbers(const Json& list, std::string_view name, std::size_t longest, Count most) {
  if (list.size() > longest)
    throw InputError(fmt::format("{} has {} entries, and takes at most {}", name, list.size(), longest));
  std::vector<Count> numbers;
  for (const Json& number : list) numbers.push_back(whole_number(number, name, 0, most));
  return numbers;
}

/// By the first number in a name such as `torch.bfloat16`, `fp8e4nv` or `i64`.
int bytes_of_type(const std::string& dtype) {
  const std::string name = lower_case(dtype.substr(dtype.rfind('.') + 1));
  constexpr std::array<std::pair<std::string_view, int>, 8> plain{
      {{"bool", 1}, {"half", 2}, {"short", 2}, {"float", 4}, {"int", 4}, {"double", 8}, {"long", 8}, {"byte", 1}}};
  for (const auto& [word, bytes] : plain) {
    if (name == word) return bytes;
  }
  const std::size_t digits = name.find_first_of("0123456789");
  const std::string bits =
      digits == std::string::npos ? "" : name.substr(digits, name.find_first_not_of("0123456789", digits) - digits);
  for (const int known : {1, 4, 8, 16, 32, 64}) {
    if (bits == std::to_string(known)) return std::max(known / 8, 1);
  }
  throw InputError(fmt::format("dtype is {}; give PyTorch's name of the type, such as bfloat16", quote(dtype)));
}

Contents contents_of(const Json& list) {
  if (!list.is_array()) throw InputError("values takes a list of integers, or the path of a JSON file of one");
  std::vector<Count> values;
  values.reserve(list.size());
  for (const Json& value : list)
    values.push_back(value.is_boolean()          ? (value.get<bool>() ? 1 : 0)
                     : value.is_number_integer() ? value.get<Count>()
                                                 : whole_number(value, "an entry of values", -max_count, max_count));
  return Contents(std::move(values));
}

ArrayArgument array_of(const Json& object, const LaunchFiles& files) {
  for (const auto& [name, value] : object.items()) {
    if (std::ranges::count(array_members, name) == 0)
      throw InputError(unknown_name_message("member", name, array_members));
  }
  if (!needed(object, "dtype").is_string()) throw InputError("dtype takes a name, such as bfloat16");
  ArrayArgument array{.dtype = object["dtype"].get<std::string>(),
                      .shape = whole_numbers(needed(object, "shape"), "shape", most_sides, most_array_bytes),
                      .buffer = optional_number<Count>(object, "buffer", 0, max_count),
                      .offset_bytes = optional_number<Count>(object, "offset_bytes", 0, most_array_bytes).value_or(0)};
  array.element_bytes = bytes_of_type(array.dtype);
  const Json* strides = member(object, "strides");
  array.strides = strides == nullptr ? array.shape : whole_numbers(*strides, "strides", most_sides, most_array_bytes);
  if (array.strides.size() != array.shape.size())
    throw InputError(fmt::format("it has {} strides for {} dimensions; give one for each", array.strides.size(),
                                 array.shape.size()));
  double span = 1;
  for (std::size_t dimension = array.shape.size(); dimension-- > 0;) {
    if (strides == nullptr) array.strides[dimension] = static_cast<Count>(span);
    span += std::max(array.shape[dimension] - 1.0, 0.0) * array.strides[dimension];
    if (span * array.element_bytes > most_array_bytes) throw InputError("it spans over 2^44 bytes; make it smaller");
  }
  if (const Json* values = member(object, "values")) {
    array.contents = values->is_string() ? files.contents(values->get<std::string>())
                                         : std::make_shared<const Contents>(contents_of(*values));
    if (std::ssize(array.contents->values) < array.span()) {
      throw InputError(
          fmt::format("values has {} entries, and the array spans {} elements; give them all, in the order of memory",
                      array.contents->values.size(), array.span()));
    }
  }
  return array;
}

Argument argument_of(const std::string& name, const Json& value, const LaunchFiles& files) try {
  if (value.is_object()) return {name, array_of(value, files)};
  if (value.is_boolean()) return {name, Count{value.get<bool>() ? 1 : 0}};
  if (value.is_number_integer()) return {name, value.get<Count>()};
  if (!value.is_number())
    throw InputError(
        "it is neither a number nor an array with dtype, shape and strides; leave out constexprs and None");
  const auto number = value.get<double>();
  if (std::abs(number) < 0x1p53 && number == std::floor(number)) return {name, static_cast<Count>(number)};
  return {name, number};
} catch (const InputError& error) {
  throw InputError(fmt::format("args: {}: {}", quote(name), error.what()));
}

/// An observation is a number, even in quotes. A label or a problem is text, even without.
Value passed_value(std::string_view name, const Json& value) {
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  const auto number = name == "label" || name == "problem" ? std::nullopt : as_number(text);
  if (!number) return text;
  return value.is_number_integer() ? Value(value.get<Count>()) : Value(*number);
}

/// Tools such as `jq -S` sort an object's members. The order is then lost, unless they have just the IR's names.
void undo_sorting(std::vector<Argument>& arguments, const std::vector<std::string_view>& names) {
  if (!std::ranges::is_sorted(arguments, {}, &Argument::name) ||
      !std::ranges::is_permutation(arguments, names, {},
                                   [](const Argument& each) { return std::string_view(each.name); }))
    return;
  std::vector<Argument> ordered;
  ordered.reserve(names.size());
  for (const std::string_view name : names) ordered.push_back(*std::ranges::find(arguments, name, &Argument::name));
  arguments = std::move(ordered);
}

int power_of_two(const Json& object, std::string_view name, int usual, int most) {
  const int number = optional_number<int>(object, name, 1, most).value_or(usual);
  if (std::has_single_bit(static_cast<unsigned>(number))) return number;
  throw InputError(fmt::format("{} is {}, and Triton takes a power of two", name, number));
}

}  // namespace

KernelLaunch parse_launch(std::string_view text, const LaunchFiles& files) {
  const Json object = parse_json<Json>(text, deepest_json);
  if (object.contains("launches") && object.contains("format")) throw InputError("this is a plan; give it to --plan");
  for (const auto& [name, value] : object.items()) {
    if (passes_through(name) || std::ranges::count(launch_members, name) > 0) continue;
    if (name.starts_with("num_") || name == "maxnreg")
      throw InputError(fmt::format("unknown member {}; did you mean {}?", quote(name),
                                   quote(name == "maxnreg" ? "max_registers" : name.substr(4))));
    throw InputError(unknown_name_message("member", name, launch_members));
  }
  KernelLaunch launch{.warps = power_of_two(object, "warps", 4, 1024),
                      .stages = optional_number<int>(object, "stages", 0, 256).value_or(3),
                      .ctas = power_of_two(object, "ctas", 1, 16),
                      .max_registers = optional_number<int>(object, "max_registers", 1, 4096),
                      .registers = optional_number<int>(object, "registers", 1, 4096),
                      .shared_bytes = optional_number<Count>(object, "shared_bytes", 0, max_dimension),
                      .spill_bytes = optional_number<Count>(object, "spill_bytes", 0, max_dimension)};
  const std::vector<Count> grid = whole_numbers(needed(object, "grid"), "grid", launch.grid.size(), max_dimension);
  if (grid.empty() || std::ranges::count(grid, 0) > 0)
    throw InputError("grid has no program, so Triton would launch nothing; leave the launch out");
  std::ranges::copy(grid, launch.grid.begin());
  constexpr Count longest_further_side = 65'535;
  if (std::max(launch.grid[1], launch.grid[2]) > longest_further_side)
    throw InputError(
        "grid has a second or third side of over 65,535, which CUDA cannot launch; make that side the first");
  checked_product("grid", {launch.grid[0], launch.grid[1], launch.grid[2]});

  const Json& arguments = needed(object, "args");
  if (!arguments.is_structured() || arguments.size() > most_arguments)
    throw InputError("args takes an object of up to 4,096 arguments, in the IR's order");
  for (const auto& [name, value] : arguments.items()) launch.arguments.push_back(argument_of(name, value, files));
  if (!needed(object, "ir").is_string()) throw InputError("ir takes the path of the kernel's .ttir file");
  launch.program = files.program(object["ir"].get<std::string>());
  undo_sorting(launch.arguments, launch.program->argument_names);
  return launch;
}

Record parse_extras(std::string_view text) try {
  Record extras;
  const Json object = parse_json<Json>(text, deepest_json);
  for (const auto& [name, value] : object.items()) {
    const bool is_missing = value.is_null() || (value.is_number_float() && !std::isfinite(value.get<double>()));
    if (!passes_through(name) || is_missing) continue;
    extras.set(name, passed_value(name, value));
  }
  return extras;
} catch (const InputError&) {
  return {};
}

Contents parse_contents(std::string_view text) { return contents_of(parse_json<Json>(text, deepest_json)); }

}  // namespace tilecast::triton
