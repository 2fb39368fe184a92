// From entries to a checked Spec, and changes to one.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.hpp"
#include "base/input/number.hpp"
#include "base/input/text.hpp"
#include "model/hardware/keys.hpp"
#include "model/hardware/layer.hpp"
#include "model/hardware/mechanisms.hpp"
#include "model/hardware/mig.hpp"

namespace tilecast {
namespace {

bool takes_a_number(std::string_view name) {
  return std::ranges::any_of(spec_keys(), [&](const SpecKey& key) { return key.name == name && is_number(key); });
}

void check_agreement(const Hardware& gpu) {
  const int in_gpcs = std::reduce(gpu.sm.gpc_sms.begin(), gpu.sm.gpc_sms.end());
  if (in_gpcs != gpu.sm.count) {
    throw InputError(fmt::format("sm.gpc_sms adds up to {} SMs, but sm.count is {}", in_gpcs, gpu.sm.count));
  }
  if (gpu.shared.max_block_bytes + gpu.shared.reserved_block_bytes > gpu.shared.size_bytes) {
    throw InputError(
        fmt::format("shared.max_block_bytes ({}) and shared.reserved_block_bytes ({}) exceed shared.size_bytes ({}); "
                    "raise that too",
                    gpu.shared.max_block_bytes, gpu.shared.reserved_block_bytes, gpu.shared.size_bytes));
  }
  if (gpu.shared.size_bytes > gpu.l1.size_bytes) {
    throw InputError(fmt::format("shared.size_bytes ({}) exceeds l1.size_bytes ({}), which includes it",
                                 gpu.shared.size_bytes, gpu.l1.size_bytes));
  }
  if (gpu.clock.tensor_peak_mhz > gpu.clock.boost_mhz) {
    throw InputError(fmt::format("clock.tensor_peak_mhz ({}) exceeds clock.boost_mhz ({}); raise that instead",
                                 gpu.clock.tensor_peak_mhz, gpu.clock.boost_mhz));
  }
  if (gpu.sm.partitions > gpu.sm.max_warps) {
    throw InputError(fmt::format("sm.partitions ({}) exceeds sm.max_warps ({})", gpu.sm.partitions, gpu.sm.max_warps));
  }
}

/// Values for the keys that cannot stay as they are once `change` is made.
std::vector<SpecEntry> followers(const Hardware& before, const SpecEntry& change) {
  const Origin origin{Origin::Kind::estimate, "follows " + change.key};
  const auto* number = std::get_if<double>(&change.value);
  if (change.key == "sm.count") {
    return {{"sm.gpc_sms", spread_over_gpcs(static_cast<int>(*number), std::ranges::max(before.sm.gpc_sms)), origin}};
  }
  if (change.key == "sm.gpc_sms") {
    const auto& gpcs = std::get<std::vector<double>>(change.value);
    const double count = std::reduce(gpcs.begin(), gpcs.end());
    if (count != before.sm.count) return {{"sm.count", count, origin}};
  }
  if (change.key == "tensor.instructions") {
    const SpecEntry memory = usual_tensor_memory(change.value);
    if ((std::get<double>(memory.value) > 0) != (before.tensor.memory_columns > 0)) return {memory};
  }
  if (change.key == "shared.size_bytes") {
    const double more = *number - before.shared.size_bytes;
    return {{"shared.max_block_bytes", before.shared.max_block_bytes + more, origin},
            {"l1.size_bytes", before.l1.size_bytes + more, origin}};
  }
  if (change.key == "clock.boost_mhz") {
    return {{"clock.tensor_peak_mhz", before.clock.tensor_peak_mhz / before.clock.boost_mhz * *number, origin}};
  }
  return {};
}

/// The entries of a key, or of every number in a group of keys, multiplied.
std::vector<SpecEntry> scaled(const Spec& base, const std::string& name, double factor, const Origin& origin) {
  const bool group = name == "tensor.flops_per_clock";
  if (!group && !is_number(spec_key(name))) throw InputError(name + " is not a number, so it cannot be multiplied");
  if (factor <= 0) throw InputError(name + ": a factor must be above zero");
  std::vector<SpecEntry> entries;
  for (const SpecKey& key : spec_keys()) {
    if (group ? !key.name.starts_with(name) : key.name != name) continue;
    const double value = std::get<double>(base[key.name].value) * factor;
    entries.push_back({key.name, is_whole_number(key) ? std::round(value) : value, origin});
  }
  return entries;
}

}  // namespace

const SpecEntry* find_entry(std::span<const SpecEntry> entries, std::string_view key) {
  const auto found = std::ranges::find(entries.rbegin(), entries.rend(), key, &SpecEntry::key);
  return found == entries.rend() ? nullptr : &*found;
}

const SpecEntry& Spec::operator[](std::string_view key) const { return entries.at(spec_key_index(key)); }

std::vector<double> spread_over_gpcs(int count, int largest) {
  std::vector<double> gpcs(ceil_div(count, std::max(2, largest - (largest % 2))));
  // Two SMs share a texture cluster, and are switched on or off together.
  for (int placed = 0; placed < count; placed += 2) gpcs[(placed / 2) % gpcs.size()] += std::min(2, count - placed);
  return gpcs;
}

SpecEntry usual_tensor_memory(const SpecValue& instructions) {
  constexpr double blackwell_columns = 512;
  const auto names = std::get<std::vector<std::string>>(checked_value(spec_key("tensor.instructions"), instructions));
  return {"tensor.memory_columns",
          std::ranges::count(names, "tcgen05") > 0 ? blackwell_columns : 0.0,
          {Origin::Kind::estimate, "follows tensor.instructions"}};
}

Spec resolve(std::span<const SpecEntry> entries) {
  Spec spec;
  const std::vector<SpecKey> keys = spec_keys(spec.hardware);
  std::vector<const SpecEntry*> last(keys.size());
  for (const SpecEntry& entry : entries) last[spec_key_index(entry.key)] = &entry;
  spec.entries.reserve(keys.size());
  std::vector<std::string> missing;
  for (std::size_t index = 0; index < keys.size(); ++index) {
    const SpecKey& key = keys[index];
    const SpecEntry* entry = last[index];
    if (entry == nullptr) {
      missing.push_back(key.name);
      continue;
    }
    spec.entries.push_back({key.name, checked_value(key, entry->value), entry->origin});
    store(key, spec.entries.back().value);
  }
  if (!missing.empty()) {
    const std::size_t shown = std::min<std::size_t>(missing.size(), 4);
    throw InputError(
        fmt::format(R"(it lacks {}{}; add what is missing, or start from a shipped spec with "extends": "h100")",
                    fmt::join(std::span(missing).first(shown), ", "),
                    shown < missing.size() ? fmt::format(" and {} more", missing.size() - shown) : ""));
  }
  spec.hardware.mechanisms = shipped_mechanisms(spec.hardware.compute_capability);
  check_agreement(spec.hardware);
  check_profiles(spec.hardware.mig);
  return spec;
}

Spec with_entries(const Spec& base, std::span<const SpecEntry> changes) {
  std::vector<SpecEntry> entries = base.entries;
  std::vector<SpecEntry> new_figures;
  for (const SpecEntry& change : changes) {
    const SpecKey& key = spec_key(change.key);
    const SpecEntry checked{change.key, checked_value(key, change.value), change.origin};
    if (key.role == KeyRole::label || checked.value == base[key.name].value) continue;
    new_figures.push_back(checked);
    std::ranges::move(followers(base.hardware, checked), std::back_inserter(entries));
  }
  if (auto sizes = following_slice_sizes(base.hardware, new_figures)) entries.push_back(std::move(*sizes));
  if (!new_figures.empty()) {
    const std::string& product = base.hardware.product;
    entries.push_back({"evidence", std::string(name(Evidence::datasheet))});
    entries.push_back({"product", product.ends_with(", modified") ? product : product + ", modified"});
  }
  entries.insert(entries.end(), changes.begin(), changes.end());
  Spec spec = resolve(entries);
  spec.warnings = base.warnings;
  return spec;
}

Spec with_settings(const Spec& base, std::span<const std::string> settings) {
  std::vector<SpecEntry> changes;
  std::vector<SpecEntry> stated;  // a factor is meant to leave the architecture, and needs no warning
  std::vector<std::string> described;
  for (const std::string& setting : settings) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string::npos) throw InputError(quote(setting) + " is not KEY=VALUE, as in sm.count=144");
    const std::string key = lower_case(trim(std::string_view(setting).substr(0, equals)));
    const std::string value(trim(std::string_view(setting).substr(equals + 1)));
    if (key == "evidence") throw InputError("evidence comes from measurements, and cannot be set");
    if (value.find_first_of(",:") != std::string::npos && takes_a_number(key)) {
      throw InputError(fmt::format("{}: {} is not one value; only 'tilecast explore' takes a list or a range here", key,
                                   quote(value)));
    }
    const Origin origin{Origin::Kind::user, "--set"};
    const auto factor = lower_case(value).ends_with('x') ? as_number(value.substr(0, value.size() - 1)) : std::nullopt;
    if (!factor && takes_a_number(key) && !as_number(value) && !is_whole_number(spec_key(key))) {
      throw InputError(
          fmt::format("{}: {} is not a number; give one in the unit that the key names, or a factor such as 1.5x", key,
                      quote(value)));
    }
    for (const SpecEntry& entry :
         factor ? scaled(base, key, *factor, origin) : std::vector{SpecEntry{key, value, origin}}) {
      if (find_entry(changes, entry.key) != nullptr) throw InputError(entry.key + " is set twice; keep one");
      changes.push_back(entry);
      if (!factor) stated.push_back(entry);
    }
    if (key != "name") described.push_back(fmt::format("{}={}", key, value));
  }
  if (!described.empty() && find_entry(changes, "product") == nullptr) {
    changes.push_back({"product", fmt::format("{} with {}", base.hardware.product, fmt::join(described, " "))});
  }
  Spec spec = with_entries(base, changes);
  check_power_limit(spec.hardware);
  std::ranges::move(plausibility_warnings(spec, stated), std::back_inserter(spec.warnings));
  return spec;
}

}  // namespace tilecast
