#include "fit/instructions.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/errors.hpp"
#include "fit/least_errors.hpp"

namespace tilecast {
namespace {

constexpr double count_noise = 0.02;  // of a launch's instructions
constexpr double count_step = 0.01;   // of the instructions of the launch that runs a piece most, for its size
constexpr double count_pull =
    1e-3;  // towards the present value; it only decides between pieces that always run together
constexpr double longest_piece = 1e4;  // instructions
constexpr int count_passes = 50;

struct PieceRuns {
  std::size_t piece = 0;
  double runs = 0;  ///< by warps
};

/// A launch executes what its source spells out, and each piece's instructions as often as it runs the piece.
struct LaunchEquation {
  Executed seen;
  Executed spelled_out;
  std::vector<PieceRuns> pieces;
};

std::vector<Piece*> pieces_of(InstructionCounts& counts) {
  std::vector<Piece*> pieces;
  for (auto& [kernel, code] : counts.kernels) {
    for (Piece& piece : code.pieces) pieces.push_back(&piece);
  }
  return pieces;
}

/// Finds the runs of the pieces by giving each one more instruction in turn. The pieces are those of `constants`.
void add_equations(const CountedCase& counted, const Hardware& hardware, const FittedConstants& constants,
                   std::span<Piece* const> pieces, std::vector<LaunchEquation>& equations) {
  const auto executed = [&] {
    std::vector<Executed> launches;
    if (const auto plan = counted_plan(counted, hardware, constants)) {
      for (const Launch& launch : plan->facts->launches) launches.push_back(executed_by(*plan->facts, launch));
    }
    return launches;
  };
  const std::vector<Executed> bare = executed();
  if (bare.empty()) return;
  const std::size_t first = equations.size();
  for (std::size_t index = 0; index < bare.size(); ++index)
    equations.push_back({counted.launches[index].executed, bare[index]});
  for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
    pieces[piece]->control = 1;
    const std::vector<Executed> probed = executed();
    pieces[piece]->control = 0;
    for (std::size_t index = 0; index < bare.size(); ++index) {
      const double runs = probed[index].all - bare[index].all;
      if (runs > 0) equations[first + index].pieces.push_back({piece, runs});
    }
  }
}

/// Of a piece, the instructions that `total` counts.
double counted_in(const Piece& piece, double Executed::* total) {
  return total == &Executed::fma   ? piece.fma
         : total == &Executed::alu ? piece.alu
                                   : piece.fma + piece.alu + piece.control;
}

/// Sets one pipe of every piece, so that the launches come to their `total`. Returns whether that decides each piece.
std::vector<bool> regress(std::span<const LaunchEquation> equations, double Executed::* total, double Piece::* pipe,
                          std::span<Piece* const> pieces) {
  std::vector<Parameter> parameters;
  parameters.reserve(pieces.size());
  for (Piece* piece : pieces) {
    parameters.push_back({.value = piece->*pipe,
                          .most = std::numeric_limits<double>::infinity(),
                          .typical = piece->*pipe,
                          .pull = count_pull,
                          .set = [piece, pipe](double value) { piece->*pipe = value; },
                          .span = longest_piece});
  }
  for (std::size_t term = 0; term < equations.size(); ++term) {
    for (const auto [piece, runs] : equations[term].pieces) {
      parameters[piece].terms.push_back(term);
      parameters[piece].span = std::min(parameters[piece].span, equations[term].seen.all / runs);
    }
  }
  for (Parameter& parameter : parameters) parameter.step = count_step * parameter.span;
  const auto error = [&](std::size_t term) {
    const LaunchEquation& equation = equations[term];
    double sum = equation.spelled_out.*total;
    for (const auto [piece, runs] : equation.pieces) sum += runs * counted_in(*pieces[piece], total);
    return (sum - equation.seen.*total) / equation.seen.all;
  };
  const Objective objective{std::vector(equations.size(), 1.0), error, count_noise};
  minimise(parameters, objective, count_passes);
  std::vector<bool> decided;
  for (const double uncertainty : standard_errors(parameters, objective))
    decided.push_back(uncertainty < parameters[decided.size()].span);
  for (const Parameter& parameter : parameters) parameter.set(std::round(100 * parameter.value) / 100);
  return decided;
}

}  // namespace

InstructionsFit regress_instructions(std::span<const CountedCase> cases, const Hardware& hardware,
                                     FittedConstants constants) {
  InstructionsFit fit{constants.counted};
  const std::vector<Piece*> probes = pieces_of(constants.counted);
  for (Piece* piece : probes) piece->fma = piece->alu = piece->control = 0;
  std::vector<LaunchEquation> equations;
  for (const CountedCase& counted : cases) add_equations(counted, hardware, constants, probes, equations);
  if (equations.empty()) throw InputError("the table has no launch that a plan has too");

  // Whatever is on neither pipe needs only an issue slot.
  const std::vector<Piece*> pieces = pieces_of(fit.counts);
  regress(equations, &Executed::fma, &Piece::fma, pieces);
  regress(equations, &Executed::alu, &Piece::alu, pieces);
  const std::vector<bool> decided = regress(equations, &Executed::all, &Piece::control, pieces);
  auto is_decided = decided.begin();
  for (const auto& [kernel, code] : fit.counts.kernels) {
    for (const Piece& piece : code.pieces) {
      if (!*is_decided++) fit.undecided.push_back(kernel + "." + piece.name);
    }
  }
  return fit;
}

}  // namespace tilecast
