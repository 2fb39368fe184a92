// Integers that the launch does not give are taken to be as large as the arrays allow.
#include <fmt/core.h>

#include <algorithm>

#include "base/input/text.hpp"
#include "triton/follow/following.hpp"

namespace tilecast::triton {
namespace {

constexpr int trial_samples = 4;
constexpr std::size_t most_trials = 4096;  // scopes and accesses, times guesses

}  // namespace

void Following::choose_roles() {
  std::uint64_t in_loops = 0;
  std::uint64_t in_guards = 0;
  std::uint64_t in_masks = 0;
  std::uint64_t in_addresses = 0;
  for (const auto& [id, scope] : scopes_) {
    if (id != none) (is_loop(program.ops[id].code) ? in_loops : in_guards) |= graph[scope.formula].guesses;
  }
  for (const auto& [id, access] : accesses_) {
    in_masks |= graph[access.mask].guesses;
    in_addresses |= graph[access.address].guesses;
  }
  for (std::size_t place = 0; place < guesses.size(); ++place) {
    Guess& guess = guesses[place];
    const auto is_in = [&](std::uint64_t those) { return (those >> place & 1U) != 0; };
    const bool has_neighbours = guess.readers > 1 && guess.argument != none;
    guess.role = has_neighbours && is_in(in_loops | in_guards | (in_masks & in_addresses)) ? Guess::Role::offsets
                 : is_in(in_addresses & ~in_loops)                                         ? Guess::Role::index
                                                                                           : Guess::Role::length;
    guess.sets_work =
        guess.role != Guess::Role::index && is_in(in_loops | in_guards | (guess.argument == none ? 0 : in_masks));
  }
}

/// The accesses that start outside their arrays, at a few points that include the last.
int Following::strays(std::uint64_t guess) {
  evaluate.forget(true);
  sample(trial_samples);
  int strays = 0;
  for (const auto& [id, access] : accesses_) {
    std::uint64_t rests_on = graph[access.address].guesses;
    for (OpId scope = program.ops[id].parent; scope != none; scope = program.ops[scope].parent)
      rests_on |= graph[scopes_[scope].formula].guesses;
    const int argument = graph[access.address].array;
    if ((rests_on & guess) == 0 || argument == none) continue;
    const ArrayArgument& array = *launch.arguments[argument].array();
    strays += std::ranges::any_of(around(id).samples,
                                  [&](const Sample& sample) {
                                    evaluate.move_to(sample.point);
                                    const Count offset = apply(Fn::subtract, evaluate(access.address),
                                                               buffer_address(argument) + array.offset_bytes);
                                    return offset < 0 || offset >= array.span() * array.element_bytes;
                                  })
                  ? 1
                  : 0;
  }
  return strays;
}

void Following::choose_scale(std::size_t place) {
  Guess& guess = guesses[place];
  const bool is_computed_length = guess.argument == none && guess.role != Guess::Role::index;
  if (is_computed_length || (scopes_.size() + accesses_.size()) * guesses.size() > most_trials) return;
  Count too_large = 2;
  for (const Argument& argument : launch.arguments) {
    if (argument.array() != nullptr) too_large = std::max(too_large, argument.array()->span() + 1);
  }
  const int anyway = strays(std::uint64_t{1} << place);
  const auto fits = [&](Count scale) {
    guess.scale = scale;
    return strays(std::uint64_t{1} << place) <= anyway;
  };
  // Where no array sets a limit, the longest side of any does.
  if (fits(too_large)) {
    guess.scale = 1;
    for (const Argument& argument : launch.arguments) {
      if (argument.array() == nullptr) continue;
      for (const Count side : argument.array()->shape) guess.scale = std::max(guess.scale, side);
    }
    return;
  }
  Count fitting = 1;
  while (too_large - fitting > 1) (fits((fitting + too_large) / 2) ? fitting : too_large) = (fitting + too_large) / 2;
  guess.scale = fitting;
}

std::vector<std::string> Following::assumptions() const {
  std::vector<std::string> sentences;
  for (const Guess& guess : guesses) {
    if (!guess.sets_work) continue;
    if (guess.argument == none) {
      sentences.push_back(fmt::format("the data at {} decide a loop or a branch, which is taken to run once",
                                      guess.op == none ? program.name : source_line(program, program.ops[guess.op])));
      continue;
    }
    sentences.push_back(fmt::format(
        "{} has no values, so {} {}, as much as the arrays allow; give its values",
        quote(launch.arguments[guess.argument].name),
        guess.role == Guess::Role::offsets ? "they are taken to rise by" : "each is taken to be", guess.scale));
  }
  if (evaluate.is_spent())
    sentences.emplace_back(
        "its indices take too long to follow, so the later steps of its loops are taken to be like the earlier");
  return sentences;
}

}  // namespace tilecast::triton
