#include "tests/support/random_cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/input/text.hpp"
#include "model/hardware/keys.hpp"
#include "ops/implementations.hpp"
#include "ops/options/options.hpp"
#include "ops/user_launches.hpp"
#include "ops/user_plans.hpp"

namespace tilecast {
namespace {

std::string_view one_of(const Draw& draw, std::span<const std::string_view> names) {
  return names[draw(0, std::ssize(names) - 1)];
}

std::string any_gpu(const Draw& draw) {
  const std::vector<std::string_view> measured{"h100", "a100"};
  return std::string(one_of(draw, draw(0, 99) >= 50 ? shipped_spec_names() : measured));
}

/// Starts a case of any kernel, with its implementation, type, conditions and form.
Drawer any_kernel(const Draw& draw) {
  const Kernel kernel{one_of(draw, built_in_kernels())};
  Drawer d(draw, kernel);
  d.set("kernel", name(kernel));
  d.set("impl", one_of(draw, implementation_names(kernel)));
  if (d.chance(40)) d.set("dtype", d.pick({"fp16", "fp8", "tf32", "fp32", "int8", "fp64"}));
  d.set_sometimes(20, "cache", "warm");
  d.set_sometimes(20, "load", "sustained");
  d.set_sometimes(25, "fuse", "off");
  d.set_form();
  return d;
}

std::string extreme_setting(const SpecKey& key, const Draw& draw) {
  const ValueRange& range = key.range;
  const double least = range.least > 0 ? range.least : range.most * 1e-6;
  const double inside = least * std::pow(range.most / least, draw(1, 99) / 100.0);
  const double value = std::vector{inside, range.least, range.most, range.or_zero ? 0 : inside}[draw(0, 3)];
  return fmt::format("{}={}", key.name, is_whole_number(key) ? std::round(value) : value);
}

}  // namespace

std::vector<std::string_view> built_in_kernels() {
  std::vector<std::string_view> names(kernel_names().begin(), kernel_names().end());
  std::erase(names, plan_kernel.name);
  std::erase(names, launch_kernel.name);
  return names;
}

Question Question::of(std::string_view options) {
  Question question{"h100"};
  const auto words = split(trim(options), ' ');
  for (std::size_t at = 0; at < words.size(); at += 2) {
    std::string option(words[at].substr(2));
    std::ranges::replace(option, '-', '_');
    const std::string value(words.at(at + 1));
    if (option == "hw") {
      question.hw = value;
    } else if (option == "set") {
      question.settings.push_back(value);
    } else {
      question.cells.push_back({option, value});
    }
  }
  return question;
}

Hardware Question::hardware() const {
  static std::map<std::string, Spec> specs;
  if (!specs.contains(hw)) specs[hw] = shipped_spec(hw);
  return settings.empty() ? specs[hw].hardware : with_settings(specs[hw], settings).hardware;
}

std::string Question::command() const {
  std::string text = "tilecast predict --hw " + hw;
  for (const Cell& cell : cells) text += fmt::format(" {} {}", flag_name(cell.name), cell.text);
  for (const std::string& setting : settings) text += " --set " + setting;
  return text;
}

Question usual_question(const Draw& draw, Count longest) {
  Question question{any_gpu(draw)};
  Drawer d = any_kernel(draw);
  d.set_sizes(longest);
  if (d.chance(35)) {
    d.set("tile_m", d.pick({128, 64, 256, 32}));
    d.set("tile_n", d.pick({128, 64, 256, 32}));
    d.set_sometimes(70, "tile_k", d.pick({64, 32, 128}));
    d.set_sometimes(40, "stages", d.pick({1, 2, 3, 4, 5}));
    d.set_sometimes(40, "warps", d.pick({4, 8, 2}));
    d.set_sometimes(40, "group_m", d.size(32));
  }
  d.set_sometimes(10, "splits", d.size(16));
  d.set_sometimes(3, "persistent", "off");
  question.cells = d.cells();
  return question;
}

Question extreme_question(const Draw& draw) {
  Question question{any_gpu(draw)};
  Drawer d = any_kernel(draw);
  const auto dimension = [&] { return d.size(d.pick({Count{1} << 14, max_dimension, Count{8}})); };
  const Count kv_heads = d.chance(30) ? dimension() : d.size(8);
  const Count queries = dimension();
  for (const char* side : {"m", "n", "k"}) d.set(side, dimension());
  d.set("batch", d.chance(30) ? dimension() : 1);
  d.set("kv_heads", kv_heads);
  d.set("heads",
        kv_heads * d.size(d.chance(30) ? max_dimension / kv_heads : std::min<Count>(max_dimension / kv_heads, 8)));
  d.set("seq_q", queries);
  d.set("seq_kv", d.chance(50) ? dimension() : queries);
  d.set("head_dim", d.size(512));
  d.set_sometimes(25, "window", dimension());
  d.set_sometimes(15, "value_dim", d.size(512));
  d.set_sometimes(5, "latent", "on");
  for (const Option& option : options()) {
    const bool is_size = option.group == OptionGroup::problem && option.access.type == OptionType::count;
    const bool is_drawn = option.is_shorthand() || option.applies_to({"gemm"}) || option.applies_to({"flash_attn"});
    if (is_size && !is_drawn && d.has(option.name)) d.set_sometimes(50, option.name, dimension());
  }
  d.set_sometimes(10, "out_dtype", d.pick({"fp32", "fp64", "fp8", "int4", "int32"}));
  d.set_sometimes(10, "clock_mhz", d.pick({50, 1000, 50'000}));

  for (const char* side : {"tile_m", "tile_n", "tile_k"}) d.set_sometimes(20, side, d.size(d.pick({512, 1 << 16})));
  d.set_sometimes(15, "stages", d.size(256));
  d.set_sometimes(15, "warps", d.size(d.pick({32, 1024})));
  d.set_sometimes(15, "group_m", d.size(max_dimension - 1));
  d.set_sometimes(15, "splits", d.size(1 << 16));
  d.set_sometimes(8, "registers", d.size(4096));
  d.set_sometimes(8, "cluster", fmt::format("{}x{}", d.size(d.pick({4, 256})), d.size(4)));
  d.set_sometimes(5, "persistent", d.pick({"off", "on"}));
  d.set_sometimes(5, "specialize", d.pick({"off", "on"}));

  const int percent = d.pick({0, 2, 10});
  for (const SpecKey& key : spec_keys()) {
    if (percent > 0 && is_number(key) && d.chance(percent)) question.settings.push_back(extreme_setting(key, draw));
  }
  question.cells = d.cells();
  return question;
}

}  // namespace tilecast
