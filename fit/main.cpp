#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <regex>
#include <set>

#include "analysis/evidence/range.hpp"
#include "base/errors.hpp"
#include "base/input/controls.hpp"
#include "fit/collectives.hpp"
#include "fit/evidence.hpp"
#include "fit/fitter.hpp"
#include "fit/flags.hpp"
#include "report/whole_file.hpp"

// tilecast-fit works on a checkout: it starts from the constants in the source files, and writes them back there.
namespace tilecast {
namespace {

namespace fs = std::filesystem;

fs::path source_dir() { return TILECAST_SOURCE_DIR; }

std::string text_of(const fs::path& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::set<fs::path> files_in(const fs::path& folder, std::string_view extension) {
  std::set<fs::path> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == extension) files.insert(entry.path());
  }
  return files;
}

/// Where a spec file gives a key with an origin that says it is fitted. The first group ends before the number.
std::regex fitted_entry(const std::string& key) {
  return std::regex("([\".]" + key.substr(key.rfind('.') + 1) + R"(": \{"value": )[-+.e0-9]+(?=, "origin": "fit))");
}

/// A family's origin names the GPU that it is fitted on.
std::vector<std::string> families_to_fit(const FittedConstants& constants, const std::string& gpu,
                                         const std::vector<std::string>& beginnings) {
  std::vector<std::string> names;
  for (const auto& [name, family] : constants.families()) {
    const auto starts = [&wanted = name](const std::string& beginning) { return wanted.starts_with(beginning); };
    if (family.origin.starts_with("fit on " + gpu + ":") &&
        (beginnings.empty() || std::ranges::any_of(beginnings, starts)))
      names.push_back(name);
  }
  return names;
}

/// The keys that a spec file states as fitted: those of its links, or the others.
std::vector<std::string> fitted_keys(const Spec& spec, const std::string& text, bool of_links) {
  std::vector<std::string> keys;
  for (const SpecEntry& entry : spec.entries) {
    if (entry.origin.kind == Origin::Kind::fit && entry.key.starts_with("links.") == of_links &&
        std::regex_search(text, fitted_entry(entry.key)))
      keys.push_back(entry.key);
  }
  return keys;
}

void print_errors(const std::vector<FitErrors>& rows) {
  fmt::print("{:<32}{:>8}{:>9}{:>10}{:>9}\n", "family", "fitted", "error %", "held out", "error %");
  for (const FitErrors& row : rows) {
    fmt::print("{:<32}{:>8}{:>9.1f}{:>10}{:>9.1f}\n", row.family, row.fitted_rows, row.fitted_error, row.held_out_rows,
               row.held_out_error);
  }
}

void run_for_collectives(const FitFlags& flags) {
  std::vector<CollectiveTable> tables;
  std::vector<fs::path> spec_paths;
  for (const std::string& given : flags.collectives) {
    const std::size_t equals = given.find('=');
    if (equals == std::string::npos) throw InputError("--collectives takes GPU=TABLE, as in h100=collectives.csv");
    const fs::path& path = spec_paths.emplace_back(source_dir() / "hwspecs" / given.substr(0, equals).append(".json"));
    const Spec spec = load_spec(path.string());
    tables.push_back({spec.hardware, read_samples(given.substr(equals + 1)), fitted_keys(spec, text_of(path), true)});
  }
  const fs::path constants_path = source_dir() / "ops/collective/nccl.json";
  NcclConstants constants = NcclConstants::read(text_of(constants_path));
  print_errors(fit_collectives(tables, constants, flags.restarts));
  for (std::size_t index = 0; index < tables.size(); ++index) {
    std::string text = text_of(spec_paths[index]);
    for (const std::string& key : tables[index].keys) {
      const double value = spec_number(tables[index].hardware, key);
      fmt::print("{}: {} = {}\n", tables[index].hardware.name, key, value);
      text = std::regex_replace(text, fitted_entry(key), fmt::format("$01{}", value));
    }
    if (flags.write) std::ofstream(spec_paths[index]) << text;
  }
  if (flags.write) std::ofstream(constants_path) << constants.text();
}

void print_standings(const Kinds& kinds) {
  constexpr std::array statuses{"checked", "too few", "missed"};
  const RangeRules rules(kinds);
  fmt::print("{:<60}{:>7}{:>10}{:>7}{:>7}  {}\n", "kind", "cases", "held out", "low", "high", "status");
  for (const auto& [kind, errors] : kinds) {
    const auto [status, range] = rules.standing(kind, Evidence::measured);
    fmt::print("{:<60}{:>7}{:>10}{:>7.2f}{:>7.2f}  {}\n", to_text(kind), errors.cases, errors.held_out, range.low,
               range.high, statuses.at(static_cast<std::size_t>(status)));
  }
}

void run_for_evidence(const FitFlags& flags) {
  const fs::path path = source_dir() / "analysis/evidence/kinds.json";
  const auto& folder = flags.public_folder;
  const EvidenceList list =
      with_recordings(folder ? public_evidence(*folder) : EvidenceList::read(text_of(path)),
                      errors_by_kind(recorded_kind_samples(source_dir() / "validate/recorded"), recordings_source));
  print_standings(list.kinds);
  if (flags.write) write_whole_file(path, list.text());
}

void run(const FitFlags& flags) {
  if (flags.evidence) return run_for_evidence(flags);
  if (flags.public_folder) throw InputError("--public goes with --evidence");
  if (!flags.collectives.empty()) return run_for_collectives(flags);
  const std::string& gpu = flags.hw;
  const fs::path spec_path = source_dir() / "hwspecs" / (gpu + ".json");
  const Spec spec = load_spec(spec_path.string());
  std::string spec_text = text_of(spec_path);
  const auto keys = !flags.families.empty() ? std::vector<std::string>() : fitted_keys(spec, spec_text, false);
  FittedConstants constants;
  const std::set<fs::path> constant_files = files_in(source_dir() / "ops/fitted", ".json");
  for (const fs::path& path : constant_files) constants.read(path.filename().string(), text_of(path));

  std::set<fs::path> tables(flags.tables.begin(), flags.tables.end());
  if (tables.empty()) tables = files_in(source_dir() / "validate/recorded" / gpu, ".csv");
  std::vector<Sample> samples;
  for (const fs::path& table : tables) std::ranges::move(read_samples(table.string()), std::back_inserter(samples));

  Fitter fitter(std::move(samples), spec.hardware, constants, families_to_fit(constants, gpu, flags.families), keys);
  for (int round = flags.rounds; round > 0; --round) fitter.fit(flags.restarts);
  fitter.finish();

  print_errors(fitter.errors());
  for (const std::string& key : keys) {
    fmt::print("{} = {}\n", key, fitter.spec_value(key));
    spec_text = std::regex_replace(spec_text, fitted_entry(key), fmt::format("$01{}", fitter.spec_value(key)));
  }
  if (flags.write) {
    write_whole_file(spec_path, spec_text);
    for (const fs::path& path : constant_files)
      write_whole_file(path, fitter.constants().text_of(path.filename().string()));
  }
}

}  // namespace
}  // namespace tilecast

int main(int argc, char** argv) try {
  using namespace tilecast;
  const std::vector<std::string> typed(argv + 1, argv + argc);
  if (std::ranges::count(typed, "--help") > 0) {
    std::cout
        << "Usage: tilecast-fit [--hw NAME] [--family BEGINNING]... [--rounds N] [--restarts N] [--write] [TABLE]...\n"
           "       tilecast-fit --collectives GPU=TABLE... [--restarts N] [--write]\n"
           "       tilecast-fit --evidence [--public FOLDER] [--write]\n"
           "Refits constants to measured tables, by default the GPU's recordings. With --evidence it fits nothing, "
           "and\n"
           "lists the errors from which ranges come. See docs/accuracy.md.\n";
    return 0;
  }
  run(read_flags(argc, argv));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "tilecast-fit: " << tilecast::without_controls(error.what()) << '\n';
  return 2;
}
