#include "ops/fitted/tuning.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <nlohmann/json.hpp>

#include "base/embedded.hpp"
#include "base/errors.hpp"

namespace tilecast {

std::span<const EmbeddedFile> fitted_files();

namespace {

constexpr std::array keys{
    TuningKey{"matrix_efficiency", &Tuning::matrix_efficiency, 0.2, 1, 1},
    TuningKey{"interference", &Tuning::interference, 0, 0.1, 1},
    TuningKey{"stall", &Tuning::stall, 0, 0.3, 4},
    TuningKey{"matrix_stall", &Tuning::matrix_stall, 0, 0.03, 2},
    TuningKey{"collisions", &Tuning::collisions, 0, 0.2, 1.5},
    TuningKey{"fill_conflicts", &Tuning::fill_conflicts, 0, 0.7, 2},
    TuningKey{"load_latency_cycles", &Tuning::load_latency_cycles, 0, 200, 3000},
    TuningKey{"link_queueing", &Tuning::link_queueing, 0, 0.2, 1.2},
    TuningKey{"neighbour_merge", &Tuning::neighbour_merge, 0, 0.1, 0.9},
    TuningKey{"link_contention", &Tuning::link_contention, 0, 0.5, 4},
    TuningKey{"queue_softness", &Tuning::queue_softness, 0, 0.7, 2},
    TuningKey{"drift", &Tuning::drift, 0, 0.1, 1, FitTarget::traffic},
    TuningKey{"code_kib", &Tuning::code_kib, 0, 30, 400, FitTarget::traffic},
    TuningKey{"band_tiles", &Tuning::band_tiles, 4, 8, 24, FitTarget::order},
    TuningKey{"band_mib", &Tuning::band_mib, 0, 8, 20, FitTarget::order},
    TuningKey{"startup_us", &Tuning::startup_us, 0, 0.5, 10},
    TuningKey{"memset_us", &Tuning::memset_us, 0, 0.75, 3},
    TuningKey{"tile_cycles", &Tuning::tile_cycles, 0, 300, 8000},
    TuningKey{"step_cycles", &Tuning::step_cycles, 0, 40, 2000},
    TuningKey{"instruction_cycles", &Tuning::instruction_cycles, 0, 2, 200},
    TuningKey{"epilogue_cycles", &Tuning::epilogue_cycles, 0, 300, 8000},
    TuningKey{"epilogue_ops", &Tuning::epilogue_ops, 0, 4, 60},
    TuningKey{"first_result_share", &Tuning::first_result_share, 0.05, 0.5, 1},
    TuningKey{"copy_ops", &Tuning::copy_ops, 0, 8, 60},
    TuningKey{"copy_issue_cycles", &Tuning::copy_issue_cycles, 0, 0.5, 6},
    TuningKey{"copy_request_share", &Tuning::copy_request_share, 0, 0.3, 1},
    TuningKey{"copy_round_cycles", &Tuning::copy_round_cycles, 0, 30, 200},
    TuningKey{"round_trips", &Tuning::round_trips, 0, 0.8, 3},
    TuningKey{"strided_round_trips", &Tuning::strided_round_trips, 0, 0.6, 3},
    TuningKey{"spill_cost", &Tuning::spill_cost, 0.1, 2, 20},
    TuningKey{"l1_line_cost", &Tuning::l1_line_cost, 0, 0.25, 1},
    TuningKey{"transposition_cost", &Tuning::transposition_cost, 0, 1.5, 4},
    TuningKey{"operand_read_cost", &Tuning::operand_read_cost, 0.5, 1, 4},
    TuningKey{"early_copy_share", &Tuning::early_copy_share, 0, 0.5, 1},
    TuningKey{"strided_row_cost", &Tuning::strided_row_cost, 0, 0.08, 0.6},
    TuningKey{"load_cost", &Tuning::load_cost, 0.5, 1, 6},
    TuningKey{"multicast_link_share", &Tuning::multicast_link_share, 0, 0.5, 1},
    TuningKey{"store_cost", &Tuning::store_cost, 0.4, 1, 4},
    TuningKey{"split_line_cost", &Tuning::split_line_cost, 0, 0.4, 3},
    TuningKey{"masked_row_cost", &Tuning::masked_row_cost, 0, 0.1, 8},
    TuningKey{"split_sector_cost", &Tuning::split_sector_cost, 0, 1, 20},
    TuningKey{"split_store_cost", &Tuning::split_store_cost, 0, 5, 40},
    TuningKey{"narrow_load_cost", &Tuning::narrow_load_cost, 0, 0.2, 2},
    TuningKey{"narrow_store_cost", &Tuning::narrow_store_cost, 0, 0.2, 2},
    TuningKey{"least_step_cycles", &Tuning::least_step_cycles, 0, 200, 1000},
    TuningKey{"chunk_cycles", &Tuning::chunk_cycles, 0, 200, 1000},
    TuningKey{"cluster_startup_us", &Tuning::cluster_startup_us, 0, 0.15, 1},
    TuningKey{"multicast_cost", &Tuning::multicast_cost, 0.3, 1, 2},
    TuningKey{"merge_decay", &Tuning::merge_decay, 0, 0.1, 0.5},
    TuningKey{"gather_cost", &Tuning::gather_cost, 0.3, 1, 4},
    TuningKey{"gather_ops", &Tuning::gather_ops, 0, 8, 160},
    TuningKey{"chain_op_cost", &Tuning::chain_op_cost, 0, 1, 5},
    TuningKey{"softmax_ops", &Tuning::softmax_ops, 2, 6, 20},
    TuningKey{"rescale_ops", &Tuning::rescale_ops, 0, 1, 10},
    TuningKey{"mask_ops", &Tuning::mask_ops, 0, 4, 60},
    TuningKey{"ragged_ops", &Tuning::ragged_ops, 0, 2, 60},
    TuningKey{"reduce_startup_us", &Tuning::reduce_startup_us, 0, 0.5, 5},
    TuningKey{"reduce_step_cycles", &Tuning::reduce_step_cycles, 0, 50, 1000},
    TuningKey{"split_gain_needed", &Tuning::split_gain_needed, 0, 0.1, 1, FitTarget::choice},
    TuningKey{"stream_cost", &Tuning::stream_cost, 0.85, 1, 1.5},
    TuningKey{"kept_cost", &Tuning::kept_cost, 0, 1, 2},
    TuningKey{"free_onset_mib", &Tuning::free_onset_mib, 0, 2, 10},
    TuningKey{"free_room", &Tuning::free_room, 0.1, 0.6, 1.2},
    TuningKey{"reread_distance", &Tuning::reread_distance, 0.3, 1.5, 4},
    TuningKey{"reread_l1_share", &Tuning::reread_l1_share, 0, 0.5, 1.5},
    TuningKey{"element_ops", &Tuning::element_ops, 0, 10, 120},
    TuningKey{"convert_ops", &Tuning::convert_ops, 0, 2, 40},
    TuningKey{"thread_ops", &Tuning::thread_ops, 0, 80, 1500},
    TuningKey{"function_cost", &Tuning::function_cost, 0.5, 1, 2.5},
    TuningKey{"branch_ops", &Tuning::branch_ops, 0, 5, 60},
    TuningKey{"branch_cycles", &Tuning::branch_cycles, 0, 30, 400},
    TuningKey{"reread_cycles", &Tuning::reread_cycles, 0, 100, 1500},
    TuningKey{"registers_base", &Tuning::registers_base, 0, 24, 100, FitTarget::registers},
    TuningKey{"registers_per_copy", &Tuning::registers_per_copy, 0, 3, 10, FitTarget::registers},
    TuningKey{"registers_per_fragment", &Tuning::registers_per_fragment, 0, 0.5, 4, FitTarget::registers},
    TuningKey{"registers_for_mask", &Tuning::registers_for_mask, 0, 0.3, 2, FitTarget::registers},
    TuningKey{"range_low", &Tuning::range_low, 0.1, 0.9, 1, FitTarget::range},
    TuningKey{"range_high", &Tuning::range_high, 1, 1.1, 10, FitTarget::range},
};

}  // namespace

std::span<const TuningKey> tuning_keys() { return keys; }

const FittedConstants& FittedConstants::shipped() {
  static const FittedConstants constants = [] {
    FittedConstants all;
    for (const EmbeddedFile& file : fitted_files()) all.read(file.name, file.text);
    return all;
  }();
  return constants;
}

void FittedConstants::read(std::string_view file, std::string_view text) {
  const auto document = nlohmann::ordered_json::parse(text);
  for (const auto& [name, entries] : document.items()) {
    Family family{std::string(file), entries.at("origin"), entries.value("like", ""), entries.value("part_of", "")};
    for (const auto& [constant, value] : entries.at("constants").items()) {
      const auto* key = std::ranges::find(keys, constant, &TuningKey::name);
      if (key == keys.end()) throw InputError(std::string(file) + ": unknown constant '" + constant + "'");
      family.stated.push_back(key);
      family.tuning.*key->member = value;
    }
    families_[name] = std::move(family);
  }
  inherit();
}

std::string FittedConstants::text_of(std::string_view file) const {
  nlohmann::ordered_json document;
  for (const auto& [name, family] : families_) {
    if (family.file != file) continue;
    auto& entries = document[name] = {{"origin", family.origin}};
    if (!family.like.empty()) entries["like"] = family.like;
    if (!family.part_of.empty()) entries["part_of"] = family.part_of;
    auto& constants = entries["constants"] = nlohmann::ordered_json::object();
    for (const TuningKey* key : family.stated) constants[std::string(key->name)] = family.tuning.*key->member;
  }
  return document.dump(2) + "\n";
}

void FittedConstants::set(std::string_view family, const TuningKey& key, double value) {
  families_.find(family)->second.tuning.*key.member = value;
  inherit();
}

const Tuning& FittedConstants::operator[](std::string_view family) const {
  const auto found = families_.find(family);
  assert(found != families_.end());
  return found->second.tuning;
}

void FittedConstants::inherit() {
  for (auto& [name, family] : families_) {
    const auto base = families_.find(family.like);
    if (base == families_.end()) continue;
    assert(base->second.like.empty());
    const Tuning own = std::exchange(family.tuning, base->second.tuning);
    for (const TuningKey* key : family.stated) family.tuning.*key->member = own.*key->member;
  }
}

}  // namespace tilecast
