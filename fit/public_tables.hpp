#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "fit/samples.hpp"

// Tables that others have measured. They are not in the repository; docs/accuracy.md says where they come from.
namespace tilecast {

struct PublicSource {
  std::string_view key;
  std::string_view credit;
};

/// A table, with what it takes to state its method as options.
struct PublicTable {
  std::string_view name;
  std::string_view gpu;
  PublicSource source;
  Conditions conditions;
  std::optional<Count> page_size{};  ///< of attention, whose call then also writes to the cache
  double shortest_us = 0;          ///< shorter times are mostly the timer's, or those of a launch that is not modelled
  bool scales_by_channel = false;  ///< of narrow weights
  bool unfitted = false;
};

std::span<const PublicTable> public_tables();

std::vector<Sample> stated_samples(const PublicTable& table, const std::filesystem::path& folder);

/// Of all the tables of one GPU that a fit may read.
std::vector<Sample> public_samples_to_fit(const std::filesystem::path& folder, std::string_view gpu);

}  // namespace tilecast
