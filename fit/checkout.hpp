#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "model/hardware/mechanisms.hpp"
#include "model/hardware/spec.hpp"
#include "ops/fitted/tuning.hpp"

// The source files that hold fitted constants. A fit starts from these, and not from what is compiled in.
namespace tilecast {

std::string source_text(const std::filesystem::path& path);

/// Those directly in the folder.
std::set<std::filesystem::path> files_in(const std::filesystem::path& folder, std::string_view extension);

struct SpecFile {
  explicit SpecFile(std::filesystem::path file);

  /// The keys that this file itself states as fitted: those of its links, or the others.
  std::vector<std::string> fitted_keys(bool of_links) const;

  /// Changes one of those in `text`.
  void replace(const std::string& key, double value);

  std::filesystem::path path;
  Spec spec;
  std::string text;
};

struct ArchitectureFile {
  std::filesystem::path path;
  std::string text;
  Architecture architecture;
};

struct Checkout {
  std::filesystem::path root;

  std::filesystem::path recordings() const { return root / "validate/recorded"; }
  std::filesystem::path instructions_file() const { return root / "ops/instructions.json"; }
  std::filesystem::path collectives_file() const { return root / "ops/collective/nccl.json"; }
  std::set<std::filesystem::path> family_files() const { return files_in(root / "ops/fitted", ".json"); }

  /// The families, and the counts of instructions.
  FittedConstants constants() const;

  /// With the mechanisms of its architecture.
  SpecFile spec(const std::string& gpu) const;
  std::vector<ArchitectureFile> architectures() const;
  ArchitectureFile architecture(int compute_capability) const;
};

}  // namespace tilecast
