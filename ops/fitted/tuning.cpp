#include "ops/fitted/tuning.hpp"

#include <algorithm>
#include <array>
#include <cassert>

#include "base/embedded.hpp"
#include "base/errors.hpp"
#include "base/input/json.hpp"

namespace tilecast {

std::span<const EmbeddedFile> fitted_files();
std::span<const EmbeddedFile> instruction_files();

namespace {

constexpr std::array keys{
    TuningKey{"first_fetches", &Tuning::first_fetches, 0, 2, 40},
    TuningKey{"reduce_fetches", &Tuning::reduce_fetches, 0, 2, 40},
    TuningKey{"tile_waits", &Tuning::tile_waits, 0, 100, 2000},
    TuningKey{"step_waits", &Tuning::step_waits, 0, 10, 500},
    TuningKey{"end_waits", &Tuning::end_waits, 0, 100, 2000},
    TuningKey{"element_waits", &Tuning::element_waits, 0, 4, 100},
    TuningKey{"conversion_waits", &Tuning::conversion_waits, 0, 4, 100},
    TuningKey{"wide_waits", &Tuning::wide_waits, 0, 4, 100},
    TuningKey{"width_waits", &Tuning::width_waits, 0, 0.5, 10},
    TuningKey{"copy_waits", &Tuning::copy_waits, 0, 1, 100},
    TuningKey{"result_waits", &Tuning::result_waits, 0, 4, 100},
    TuningKey{"step_ops", &Tuning::step_ops, 0, 20, 1000},
    TuningKey{"copy_ops", &Tuning::copy_ops, 0, 4, 60},
    TuningKey{"result_ops", &Tuning::result_ops, 0, 4, 60},
    TuningKey{"append_ops", &Tuning::append_ops, 0, 100, 1000},
    TuningKey{"fetch_waits", &Tuning::fetch_waits, 0, 40, 400},
    TuningKey{"refetch_waits", &Tuning::refetch_waits, 0, 200, 2000},
    TuningKey{"spill_waits", &Tuning::spill_waits, 0, 2, 30},
    TuningKey{"code_kib", &Tuning::code_kib, 0, 30, 400, FitTarget::traffic},
    TuningKey{"raster_tiles", &Tuning::raster_tiles, 4, 8, 24, FitTarget::order},
    TuningKey{"raster_mib", &Tuning::raster_mib, 0, 8, 20, FitTarget::order},
    TuningKey{"pick_load", &Tuning::pick_load, 0, 2, 40, FitTarget::pick},
    TuningKey{"pick_traffic", &Tuning::pick_traffic, 0, 1, 10, FitTarget::pick},
    TuningKey{"pick_store", &Tuning::pick_store, 0, 0.3, 2, FitTarget::pick},
    TuningKey{"pick_latency", &Tuning::pick_latency, 0, 400, 4000, FitTarget::pick},
    TuningKey{"pick_result", &Tuning::pick_result, 0, 0.1, 2, FitTarget::pick},
    TuningKey{"pick_split", &Tuning::pick_split, 0, 4000, 60000, FitTarget::pick},
    TuningKey{"pick_partial", &Tuning::pick_partial, 0, 1, 4, FitTarget::pick},
    TuningKey{"pick_handicap", &Tuning::pick_handicap, 0, 0.1, 1, FitTarget::pick},
    TuningKey{"registers_base", &Tuning::registers_base, 0, 24, 100, FitTarget::registers},
    TuningKey{"registers_per_copy", &Tuning::registers_per_copy, 0, 3, 10, FitTarget::registers},
    TuningKey{"registers_per_fragment", &Tuning::registers_per_fragment, 0, 0.5, 4, FitTarget::registers},
    TuningKey{"registers_for_mask", &Tuning::registers_for_mask, 0, 0.3, 2, FitTarget::registers},
};

}  // namespace

std::span<const TuningKey> tuning_keys() { return keys; }

const FittedConstants& FittedConstants::shipped() {
  static const FittedConstants constants = [] {
    FittedConstants all;
    for (const EmbeddedFile& file : fitted_files()) all.read(file.name, file.text);
    all.counted = InstructionCounts::read(instruction_files().front().text);
    return all;
  }();
  return constants;
}

void FittedConstants::read(std::string_view file, std::string_view text) {
  const auto document = parse_own_json<nlohmann::ordered_json>(text);
  for (const auto& [name, entries] : document.items()) {
    Family family{std::string(file), entries.at("origin")};
    for (const auto& [constant, value] : entries.at("constants").items()) {
      const auto* key = std::ranges::find(keys, constant, &TuningKey::name);
      if (key == keys.end()) throw InputError(std::string(file) + ": unknown constant '" + constant + "'");
      family.stated.push_back(key);
      family.tuning.*key->member = value;
    }
    families_[name] = std::move(family);
  }
}

std::string FittedConstants::text_of(std::string_view file) const {
  nlohmann::ordered_json document;
  for (const auto& [name, family] : families_) {
    if (family.file != file) continue;
    auto& entries = document[name] = {{"origin", family.origin}};
    auto& constants = entries["constants"] = nlohmann::ordered_json::object();
    for (const TuningKey* key : family.stated) constants[std::string(key->name)] = family.tuning.*key->member;
  }
  return dump_json(document, 2) + "\n";
}

void FittedConstants::set(std::string_view family, const TuningKey& key, double value) {
  families_.find(family)->second.tuning.*key.member = value;
}

const Tuning& FittedConstants::operator[](std::string_view family) const {
  const auto found = families_.find(family);
  assert(found != families_.end());
  return found->second.tuning;
}

}  // namespace tilecast
