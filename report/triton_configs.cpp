#include "report/triton_configs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "report/readable.hpp"

namespace tilecast {
namespace {

std::string config_of(const Record& record, bool with_splits, bool with_registers) {
  const auto value = [&](std::string_view field) { return std::max(number_of(record[field]), 1.0); };
  const bool is_gemm = record["tile_k"] != Value();
  std::string keys =
      is_gemm ? fmt::format(
                    R"("BLOCK_SIZE_M": {:.0f}, "BLOCK_SIZE_N": {:.0f}, "BLOCK_SIZE_K": {:.0f}, "GROUP_SIZE_M": {:.0f})",
                    value("tile_m"), value("tile_n"), value("tile_k"), value("group_m"))
              : fmt::format(R"("BLOCK_M": {:.0f}, "BLOCK_N": {:.0f})", value("tile_m"), value("tile_n"));
  if (with_splits) keys += fmt::format(R"(, "{}": {:.0f})", is_gemm ? "SPLIT_K" : "SPLIT_KV", value("splits"));
  return fmt::format("triton.Config({{{}}}, num_stages={:.0f}, num_warps={:.0f}{})", keys, value("stages"),
                     value("warps"), with_registers ? fmt::format(", maxnreg={:.0f}", value("registers")) : "");
}

std::string remark_on(const Record& record) {
  if (record["shapes"] != Value()) return fmt::format("best of these on {} of the shapes", readable(record["shapes"]));
  std::string predicted = fmt::format("{} us predicted", readable(record["time_us"]));
  if (record["measured_us"] == Value()) return predicted;
  return fmt::format("{}, {} us measured", predicted, readable(record["measured_us"]));
}

}  // namespace

std::string triton_configs(std::span<const Record> records, bool registers_pinned) {
  // Every config of a kernel needs the same keys.
  const bool splits =
      std::ranges::any_of(records, [](const Record& record) { return number_of(record["splits"]) > 1; });
  std::set<std::string> listed;
  std::string text = "configs = [\n";
  for (const Record& record : records) {
    if (!readable(record["error"]).empty()) continue;
    const std::string config = config_of(record, splits, registers_pinned);
    if (listed.insert(config).second) text += fmt::format("    {},  # {}\n", config, remark_on(record));
  }
  return text + "]\n";
}

}  // namespace tilecast
