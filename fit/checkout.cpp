#include "fit/checkout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <regex>

#include "base/input/text_file.hpp"

namespace tilecast {
namespace {

constexpr std::size_t max_source_bytes = std::size_t{16} << 20;

/// Where a spec file gives a key with an origin that says it is fitted. The first group ends before the number.
std::regex fitted_entry(const std::string& key) {
  return std::regex("([\".]" + key.substr(key.rfind('.') + 1) + R"(": \{"value": )[-+.e0-9]+(?=, "origin": "fit))");
}

}  // namespace

std::string source_text(const std::filesystem::path& path) { return read_text_file(path.string(), max_source_bytes); }

std::set<std::filesystem::path> files_in(const std::filesystem::path& folder, std::string_view extension) {
  std::set<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() == extension) files.insert(entry.path());
  }
  return files;
}

SpecFile::SpecFile(std::filesystem::path file)
    : path(std::move(file)), spec(load_spec(path.string())), text(source_text(path)) {}

std::vector<std::string> SpecFile::fitted_keys(bool of_links) const {
  std::vector<std::string> keys;
  for (const SpecEntry& entry : spec.entries) {
    if (entry.origin.kind == Origin::Kind::fit && entry.key.starts_with("links.") == of_links &&
        std::regex_search(text, fitted_entry(entry.key)))
      keys.push_back(entry.key);
  }
  return keys;
}

void SpecFile::replace(const std::string& key, double value) {
  text = std::regex_replace(text, fitted_entry(key), fmt::format("$01{}", value));
}

FittedConstants Checkout::constants() const {
  FittedConstants all;
  for (const std::filesystem::path& path : family_files()) all.read(path.filename().string(), source_text(path));
  all.counted = InstructionCounts::read(source_text(instructions_file()));
  return all;
}

SpecFile Checkout::spec(const std::string& gpu) const {
  SpecFile file(root / "hwspecs" / (gpu + ".json"));
  Hardware& hardware = file.spec.hardware;
  hardware.mechanisms =
      std::make_shared<const Mechanisms>(architecture(hardware.compute_capability).architecture.mechanisms);
  return file;
}

std::vector<ArchitectureFile> Checkout::architectures() const {
  std::vector<ArchitectureFile> files;
  for (const auto& path : files_in(root / "hwspecs/architectures", ".json")) files.push_back({path, source_text(path)});
  std::vector<std::string_view> texts(files.size());
  std::ranges::transform(files, texts.begin(), &ArchitectureFile::text);
  auto file = files.begin();
  for (Architecture& each : read_architectures(texts)) (file++)->architecture = std::move(each);
  return files;
}

ArchitectureFile Checkout::architecture(int compute_capability) const {
  const std::vector<ArchitectureFile> files = architectures();
  std::vector<Architecture> all(files.size());
  std::ranges::transform(files, all.begin(), &ArchitectureFile::architecture);
  return files[&architecture_of(compute_capability, all) - all.data()];
}

}  // namespace tilecast
