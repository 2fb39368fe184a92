#include "ops/options/records.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/errors.hpp"
#include "base/input/text.hpp"
#include "base/names.hpp"
#include "base/records/result.hpp"
#include "base/small_vector.hpp"
#include "base/suggest.hpp"
#include "model/hardware/spec.hpp"
#include "ops/operator.hpp"
#include "ops/options/estimates.hpp"
#include "ops/options/options.hpp"

namespace tilecast {
namespace {

const Option& known_option(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Option*> all;
    for (const Option& option : options()) all.emplace(option.name, &option);
    return all;
  }();
  if (const auto found = by_name.find(name); found != by_name.end()) return *found->second;
  std::vector<std::string_view> names;
  for (const Option& option : options()) names.push_back(option.name);
  throw InputError(unknown_name_message("option", name, names));
}

[[noreturn]] void refuse_for_kernel(const Option& option, Kernel kernel) {
  std::vector<std::string_view> kernels;
  kernels.reserve(option.uses.size());
  for (const OptionUse& use : option.uses) kernels.push_back(name(use.kernel));
  throw InputError(
      fmt::format("{} does not apply to kernel {}; it is for {}", option.name, name(kernel), fmt::join(kernels, ", ")));
}

/// What the option table holds for one kernel.
struct KernelOptions {
  Case defaults;
  std::vector<const Option*> columns;
};

const KernelOptions& options_of(Kernel kernel) {
  static const std::vector<KernelOptions> table = [] {
    std::vector<KernelOptions> all;
    for (const Operator& each : operators()) {
      KernelOptions& own = all.emplace_back(KernelOptions{{each.blank}});
      for (const Option& option : options()) {
        const auto use = std::ranges::find(option.uses, each.kernel(), &OptionUse::kernel);
        if (use == option.uses.end()) continue;
        if (!use->default_text.empty() && option.name != "kernel") option.access.read(own.defaults, use->default_text);
        if (!option.is_shorthand()) own.columns.push_back(&option);
      }
    }
    return all;
  }();
  return table[&operator_of(kernel) - operators().data()];
}

std::string_view text_of(std::span<const Cell> cells, std::string_view name) {
  const auto found = find_named(cells, name, &Cell::name);
  return found == cells.end() ? std::string_view() : trim(found->text);
}

enum class Stray { refuse, skip };

/// Shorthands go first, so that `seq` with `seq_q` sets the keys alone.
void read_cells(Case& request, std::span<const Cell> cells, Stray stray) {
  SmallVector<const Option*, 32> named;
  for (const Cell& cell : cells) named.push_back(&known_option(cell.name));
  for (const bool shorthands : {true, false}) {
    for (const Cell& cell : cells) {
      const Option& option = *named[&cell - cells.data()];
      const std::string_view text = trim(cell.text);
      if (text.empty() || option.is_shorthand() != shorthands || same_name(cell.name, "kernel")) continue;
      if (!option.applies_to(request.problem.kernel)) {
        if (stray == Stray::skip) continue;
        refuse_for_kernel(option, request.problem.kernel);
      }
      try {
        option.access.read(request, text);
      } catch (const InputError& error) {
        throw InputError(cell.name + ": " + error.what());
      }
    }
  }
}

Figures figures_of(const Prediction& answer) {
  const Traffic& traffic = answer.traffic;
  const auto each_us = [&](double amount) { return answer.time_us > 0 ? amount / answer.time_us : 0.0; };
  Parts breakdown;
  breakdown.reserve(answer.breakdown.size());
  for (const TimeShare& share : answer.breakdown) breakdown.emplace_back(share.name, share.time_us);
  return {.time_us = answer.time_us,
          .time_low_us = answer.time_low_us,
          .time_high_us = answer.time_high_us,
          .roofline_us = answer.roofline_us,
          .flops = answer.flops,
          .tflops = each_us(answer.flops) / 1e6,
          .dram_gb_s = each_us(traffic.dram_read + traffic.dram_write) / 1e3,
          .bound = std::string(answer.bound),
          .launches = answer.launches,
          .tiles = answer.tiles,
          .blocks = answer.blocks,
          .threads = answer.threads,
          .shared_bytes = answer.shared_bytes,
          .blocks_per_sm = answer.blocks_per_sm,
          .occupancy_limit = std::string(answer.occupancy_limit),
          .usable_sms = answer.usable_sms,
          .waves = answer.waves,
          .wave_efficiency = answer.wave_efficiency,
          .tile_efficiency = answer.tile_efficiency,
          .dram_read_bytes = traffic.dram_read,
          .dram_write_bytes = traffic.dram_write,
          .l2_to_sm_bytes = traffic.l2_to_sm,
          .shared_traffic_bytes = traffic.shared,
          .l2_hit_rate = answer.l2_hit_rate,
          .bus_gb_s = traffic.bus > 0 ? std::optional(each_us(traffic.bus) / 1e3) : std::nullopt,
          .peak_memory_bytes = answer.peak_memory_bytes,
          .workspace_bytes = answer.workspace_bytes,
          .recomputed_flops = answer.recomputed_flops,
          .unchecked = answer.unchecked,
          .breakdown = std::move(breakdown)};
}

void append_options(const Case& request, Record& record) {
  for (const Option* option : options_of(request.problem.kernel).columns)
    record.append(option->name, option->access.write(request));
}

/// A collective is not modelled at the level of blocks and SMs.
constexpr std::array fields_of_sms{field_name(&Figures::tiles),           field_name(&Figures::blocks),
                                   field_name(&Figures::threads),         field_name(&Figures::shared_bytes),
                                   field_name(&Figures::blocks_per_sm),   field_name(&Figures::occupancy_limit),
                                   field_name(&Figures::usable_sms),      field_name(&Figures::waves),
                                   field_name(&Figures::wave_efficiency), field_name(&Figures::tile_efficiency),
                                   field_name(&Figures::l2_to_sm_bytes),  field_name(&Figures::shared_traffic_bytes),
                                   field_name(&Figures::l2_hit_rate)};

}  // namespace

Case make_case(std::span<const Cell> cells, std::span<const Cell> fallbacks) {
  const auto given = [&](std::string_view name) {
    const std::string_view text = text_of(cells, name);
    return text.empty() ? text_of(fallbacks, name) : text;
  };
  Case request = options_of(given("kernel").empty() ? default_kernel : parse_kernel(given("kernel"))).defaults;
  read_cells(request, fallbacks, Stray::skip);
  read_cells(request, cells, Stray::refuse);
  Conditions& conditions = request.conditions;
  if (conditions.timer == TimerKind::graph && given("cache").empty()) conditions.cache = Cache::warm;
  if (conditions.timer == TimerKind::do_bench && conditions.cache != Cache::cold)
    throw InputError(
        "do_bench overwrites L2 before each call, so the cache is cold; leave out --cache, or use --timer graph");
  const Operator& owner = operator_of(request.problem.kernel);
  if (owner.complete != nullptr) {
    owner.complete(request.problem, [&](std::string_view name) {
      return !text_of(cells, name).empty() ? Source::own : given(name).empty() ? Source::none : Source::fallback;
    });
  }
  for (const ProblemOption& option : owner.options) {
    if (!option.follows.empty() && given(option.name).empty())
      option.access.read(request, cell_text(known_option(option.follows).access.write(request)));
  }
  return request;
}

Record case_record(const Case& request) {
  Record record;
  append_options(request, record);
  return record;
}

Case record_case(const Record& record) {
  std::vector<Cell> cells;
  for (const Field& field : record.fields()) {
    if (find_option(field.name) != nullptr) cells.push_back({field.name, cell_text(field.value)});
  }
  return make_case(cells);
}

Record result_record(const Case& request, const Hardware& hardware, const Outcome& outcome) {
  const auto* answer = std::get_if<Prediction>(&outcome);
  const LinkModel* links = operator_of(request.problem.kernel).links;
  Case used = request;
  if (answer != nullptr) {
    used.impl = answer->impl;
    used.schedule = answer->schedule;
    used.schedule.registers = answer->registers;
    used.conditions.clock_mhz = answer->clock_mhz;
    if (links != nullptr) links->complete(used.problem, hardware);
  }
  Record record;
  constexpr std::size_t further_fields = 12;  // with room for a table's own columns
  record.reserve(options_of(request.problem.kernel).columns.size() + fields_of<Figures>.size() + further_fields);
  record.append(field_name(&Asked::hw), hardware.name);
  append_options(used, record);
  answer != nullptr ? append_fields(figures_of(*answer), record) : write_nulls<Figures>(record);
  if (links != nullptr) {
    for (const std::string_view field : fields_of_sms) record.set(field, {});
  }
  record.append(estimates_field, answer != nullptr ? Value(list_estimates(request, used)) : Value());
  append_fields(Provenance{.hw_product = hardware.product,
                           .hw_evidence = std::string(name(hardware.evidence)),
                           .error = answer != nullptr ? std::string() : std::get<Refusal>(outcome).reason},
                record);
  return record;
}

std::vector<std::string> result_columns(std::span<const Kernel> kernels) {
  std::vector<std::string> columns{std::string(field_name(&Asked::hw))};
  for (const Option& option : options()) {
    const bool used = std::ranges::any_of(kernels, [&](Kernel kernel) { return option.applies_to(kernel); });
    if (used && !option.is_shorthand()) columns.emplace_back(option.name);
  }
  std::ranges::move(field_names<Figures>(WithParts::yes), std::back_inserter(columns));
  columns.emplace_back(estimates_field);
  std::ranges::move(field_names<Provenance>(), std::back_inserter(columns));
  return columns;
}

void append_cell_text(const Value& value, std::string& text) {
  std::array<char, 32> digits;
  if (const auto* count = std::get_if<Count>(&value)) {
    text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), *count) - digits.data());
  } else if (const auto* number = std::get_if<double>(&value)) {
    text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), *number) - digits.data());
  } else if (const auto* held = std::get_if<std::string>(&value)) {
    text += *held;
  }
}

std::string cell_text(const Value& value) {
  std::string text;
  append_cell_text(value, text);
  return text;
}

}  // namespace tilecast
