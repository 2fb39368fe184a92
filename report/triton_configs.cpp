#include "report/triton_configs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "report/readable.hpp"

namespace tilecast {
namespace {

std::string config_of(const SearchResult& record, bool with_splits, bool with_registers) {
  const auto value = [](std::optional<Count> option) { return option.value_or(1); };
  const bool is_gemm = record.tile_k.has_value();
  std::string keys =
      !record.tile_m ? ""
      : is_gemm      ? fmt::format(R"("BLOCK_SIZE_M": {}, "BLOCK_SIZE_N": {}, "BLOCK_SIZE_K": {}, "GROUP_SIZE_M": {})",
                                   value(record.tile_m), value(record.tile_n), value(record.tile_k), value(record.group_m))
                     : fmt::format(R"("BLOCK_M": {}, "BLOCK_N": {})", value(record.tile_m), value(record.tile_n));
  if (with_splits) keys += fmt::format(R"(, "{}": {})", is_gemm ? "SPLIT_K" : "SPLIT_KV", value(record.splits));
  return fmt::format("triton.Config({{{}}}, num_stages={}, num_warps={}{})", keys, value(record.stages),
                     value(record.warps), with_registers ? fmt::format(", maxnreg={}", value(record.registers)) : "");
}

/// A launch's constants are folded into its IR, so only its number and label tell which they are.
std::string launch_of(const SearchResult& record) {
  const Value& number = record.columns["launch_number"];
  if (is_blank(number)) return "";
  return fmt::format("launch {}{}: ", readable(number), record.label.empty() ? "" : ", " + readable(record.label));
}

std::string remark_on(const SearchResult& record) {
  if (record.shapes > 0) return fmt::format("best of these on {} of the shapes", record.shapes);
  std::string predicted = fmt::format("{} us predicted", readable(record.time_us));
  if (!record.measured_us) return predicted;
  return fmt::format("{}, {} us measured", predicted, readable(record.measured_us));
}

}  // namespace

std::string triton_configs(std::span<const SearchResult> records, bool registers_pinned) {
  // Every config of a kernel needs the same keys.
  const bool splits = std::ranges::any_of(records, [](const SearchResult& record) { return record.splits > 1; });
  std::set<std::string> listed;
  std::string text = "configs = [\n";
  for (const SearchResult& record : records) {
    if (!record.error.empty()) continue;
    const std::string config = config_of(record, splits, registers_pinned);
    const std::string launch = launch_of(record);
    if (listed.insert(config + launch).second)
      text += fmt::format("    {},  # {}{}\n", config, launch, remark_on(record));
  }
  return text + "]\n";
}

}  // namespace tilecast
