#include "analysis/sweep.hpp"

#include <fmt/format.h>

#include <cassert>
#include <cmath>
#include <utility>

#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"

namespace tilecast {
namespace {

/// Keeps a range's end when rounding leaves the last step a hair short of it.
constexpr double end_tolerance = 1e-12;

[[noreturn]] void refuse_size(double points) {
  throw InputError(
      fmt::format("the sweep has {:.0f} points, which passes the limit of {}; take larger steps or fewer lists", points,
                  max_sweep_points));
}

}  // namespace

Axis::Axis(std::string name, std::string_view text, OptionType type) : name_(std::move(name)), type_(type) {
  const bool numeric = type == OptionType::count || type == OptionType::number;
  try {
    for (const std::string_view piece : split(text, ',')) {
      if (piece.empty()) throw InputError(quote(text) + " has an empty value");
      if (numeric && !runs_.empty() && is_digit_group(piece)) {
        throw InputError(quote(text) + " is read as a list; write a number without thousands separators");
      }
      runs_.push_back(numeric && piece.find(':') != std::string_view::npos ? parse_run(piece)
                                                                           : Run{std::string(piece)});
      size_ += runs_.back().size;
    }
  } catch (const InputError& error) {
    throw InputError(name_ + ": " + error.what());
  }
}

Axis Axis::single(std::string name, std::string value) {
  Axis axis(std::move(name), "value", OptionType::word);
  axis.runs_.front().listed = std::move(value);
  return axis;
}

Axis::Run Axis::parse_run(std::string_view text) const {
  const auto parts = split(text, ':');
  if (parts.size() > 3) throw InputError(quote(text) + " is not FIRST:LAST:STEP or FIRST:LAST:xFACTOR");
  const ByteSuffix bytes = name_ == "bytes" ? ByteSuffix::allowed : ByteSuffix::refused;
  const auto number = [&](std::string_view part) {
    return type_ == OptionType::count ? static_cast<double>(parse_count(part, bytes)) : parse_number(part);
  };
  const std::string step = parts.size() == 3 ? lower_case(parts[2]) : "1";
  Run run{.first = number(parts[0]), .geometric = step.starts_with('x')};
  run.step = run.geometric ? parse_number(step.substr(1)) : number(step);
  const double last = number(parts[1]);

  if (last < run.first) throw InputError(quote(text) + " ends before it starts; write FIRST:LAST:STEP");
  if (!run.geometric && run.step <= 0) throw InputError(quote(text) + " needs a step above 0");
  if (run.geometric && (run.step <= 1 || run.first <= 0)) {
    throw InputError(quote(text) + " needs a start above 0 and a factor above 1");
  }
  const double steps = run.geometric ? std::log(last / run.first) / std::log(run.step) : (last - run.first) / run.step;
  const double size = std::floor(steps * (1 + end_tolerance)) + 1;
  if (size > max_sweep_points) refuse_size(size);
  run.size = static_cast<Count>(size);
  return run;
}

std::string Axis::value(const Run& run, Count index) const {
  if (!run.listed.empty()) return run.listed;
  const double number = run.geometric ? run.first * std::pow(run.step, index) : run.first + (run.step * index);
  return type_ == OptionType::count ? std::to_string(std::llround(number)) : fmt::format("{:.12g}", number);
}

std::string Axis::operator[](Count index) const {
  assert(index >= 0 && index < size_);
  auto run = runs_.begin();
  for (; index >= run->size; ++run) index -= run->size;
  return value(*run, index);
}

std::vector<std::string> Axis::extremes() const {
  std::vector<std::string> values;
  for (const Run& run : runs_) {
    values.push_back(value(run, 0));
    if (run.size > 1) values.push_back(value(run, run.size - 1));
  }
  return values;
}

Count sweep_size(std::span<const Axis* const> axes) {
  double points = 1;
  for (const Axis* axis : axes) points *= axis->size();
  if (points > max_sweep_points) refuse_size(points);
  return static_cast<Count>(points);
}

std::vector<Cell> sweep_point(std::span<const Axis* const> axes, Count index) {
  std::vector<Cell> cells(axes.size());
  for (std::size_t i = axes.size(); i-- > 0; index /= axes[i]->size()) {
    cells[i] = {axes[i]->name(), (*axes[i])[index % axes[i]->size()]};
  }
  return cells;
}

}  // namespace tilecast
