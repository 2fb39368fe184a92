#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/input/number.hpp"
#include "ops/chain.hpp"
#include "ops/options/options.hpp"
#include "ops/options/spellings.hpp"

// How an option's text goes into a member of an operator's problem, and comes out again.
namespace tilecast {

/// A whole number from `least` to `most`. Like all that follows, it throws an InputError for other text.
Count count_within(std::string_view text, Count least, Count most, ByteSuffix bytes = ByteSuffix::refused);

/// A type that an input can have.
DType operand_type(std::string_view text);

/// The place of a word among `names`.
std::size_t choice_among(std::string_view what, std::string_view text, std::span<const std::string_view> names);

/// Any part of a problem. A shorthand has no `write`.
template <typename Typed>
Option::Access problem_access(OptionType type, void (*read)(Typed&, std::string_view),
                              Value (*write)(const Typed&) = nullptr) {
  Option::Access access{type,
                        [read](Case& request, std::string_view text) { read(request.problem.as<Typed>(), text); }};
  if (write != nullptr) access.write = [write](const Case& request) { return write(request.problem.as<Typed>()); };
  return access;
}

/// A size of up to `max_dimension`, in a `Count` or an optional one.
template <typename Typed, typename Size>
Option::Access size_access(Size Typed::* member, Count least = 1) {
  return {OptionType::count,
          [=](Case& request, std::string_view text) {
            request.problem.as<Typed>().*member = count_within(text, least, max_dimension);
          },
          [=](const Case& request) {
            const std::optional<Count> size = request.problem.as<Typed>().*member;
            return size ? Value(*size) : Value();
          }};
}

/// A switch that is off unless it is given, and that a record shows only when it is on.
template <typename Typed>
Option::Access switch_access(bool Typed::* member, bool (*parse)(std::string_view) = parse_switch) {
  return {OptionType::flag,
          [=](Case& request, std::string_view text) { request.problem.as<Typed>().*member = parse(text); },
          [=](const Case& request) { return request.problem.as<Typed>().*member ? Value(Count{1}) : Value(); }};
}

/// Lets a size be written as `3x3` or `(3, 3)` too.
Option::Access square_access(Option::Access side);

/// The type of an input, which is `dtype` if left out.
template <typename Typed>
Option::Access type_access(std::optional<DType> Typed::* member) {
  return {OptionType::word,
          [=](Case& request, std::string_view text) { request.problem.as<Typed>().*member = operand_type(text); },
          [=](const Case& request) {
            const auto& problem = request.problem.as<Typed>();
            return Value(std::string(name((problem.*member).value_or(problem.dtype))));
          }};
}

template <typename Typed>
Option::Access chain_access(Chain Typed::* member) {
  return {OptionType::word,
          [=](Case& request, std::string_view text) { request.problem.as<Typed>().*member = parse_chain(text); },
          [=](const Case& request) { return Value(chain_text(request.problem.as<Typed>().*member)); }};
}

}  // namespace tilecast
