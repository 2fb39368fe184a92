#include "analysis/table/number_reader.hpp"

#include <fmt/core.h>

#include <charconv>

#include "analysis/table/local_number.hpp"
#include "analysis/table/times.hpp"
#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "ops/options/records.hpp"

namespace tilecast {

void NumberReader::learn_from(const Column& column, std::string_view cell) {
  // Between commas, a size of 4.096 is more likely a slip than a sign of decimal commas.
  const bool whole = column.type == OptionType::count && separator_ != ',';
  if (const auto mark = proven_decimal_mark(split_time(cell).number, whole)) marks_.insert(*mark);
}

std::string NumberReader::plain(const Column& column, const std::string& cell, const std::string& where) try {
  const bool whole = column.type == OptionType::count;
  // With nothing else to go by, the separator tells: commas between cells go with decimal points, and a point in a
  // measurement is a decimal point anywhere.
  const bool has_comma = cell.find(',') != std::string::npos;
  const bool points_are_usual = separator_ == ',' ? whole || !has_comma : !whole && !has_comma;
  const bool is_settled = marks_.size() == 1;
  std::optional<char> mark;
  if (is_settled || points_are_usual) mark = is_settled ? *marks_.begin() : '.';
  std::string number = plain_number(cell, mark, whole);
  if (whole && has_comma && number != cell && number.find('.') == std::string::npos) {
    warnings_.add_first(
        "list", fmt::format("{}: read {} as {}; a cell holds one value, never a list", where, quote(cell), number));
  } else if (!is_settled && points_are_usual && separator_ == ';' && plain_number(cell, ',', whole) != number) {
    warnings_.add_first(
        "point",
        fmt::format("{}: took the point in {} for a decimal point, though it may mark thousands", where, quote(cell)));
  }
  return number;
} catch (const InputError& error) {
  throw InputError(column.name + ": " + error.what());
}

Value NumberReader::observed(const Column& column, const std::string& cell, const std::string& where) {
  if (cell.empty()) return {};
  const std::string text = plain(column, cell, where);
  Count count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error == std::errc{} && end == text.data() + text.size()) return count;
  const auto number = as_number(text);
  return number ? Value(*number) : Value(cell);
}

Value NumberReader::time_us(const Column& column, const std::string& cell, const std::string& where) {
  const TimeCell time = split_time(cell);
  const double unit_us = time.unit_us.value_or(unit_of_measured_time(column.name).value_or(1));
  Value value = observed(column, std::string(time.number), where);
  if (std::holds_alternative<std::string>(value)) return cell;
  if (unit_us == 1 || cell.empty()) return value;
  // Fifteen digits leave out the noise of a binary product, so that 0.0001 s is 100 µs.
  const auto scaled = as_number(fmt::format("{:.15g}", parse_number(cell_text(value)) * unit_us));
  return scaled ? Value(*scaled) : Value(cell);
}

}  // namespace tilecast
