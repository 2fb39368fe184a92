#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/evidence/list.hpp"
#include "fit/samples.hpp"

// Makes the list of measured kinds from tables. It predicts with the constants and specs that are compiled in, and fits
// nothing.
namespace tilecast {

/// The source of the kinds that come from validate/recorded.
inline constexpr std::string_view recordings_source = "recordings";

/// One measurement beside its prediction.
struct KindSample {
  CaseKind kind;
  double ratio = 1;  ///< measured over predicted time
  bool held_out = false;
};

/// By the closed form, whose errors are the simulator's or a little larger. Rows that have no time, or that the GPU is
/// refused, are left out.
std::vector<KindSample> kind_samples(std::span<const Sample> samples, const Hardware& hardware);

/// The same for every table and file of launches in a folder that has a folder for each GPU, but for tables of the name
/// `left_out`.
std::vector<KindSample> recorded_kind_samples(const std::filesystem::path& folder, std::string_view left_out = {});

Kinds errors_by_kind(std::span<const KindSample> samples, std::string_view source, bool unfitted = false);

/// The kinds of the public tables, which the folder has to hold under the names in docs/accuracy.md.
EvidenceList public_evidence(const std::filesystem::path& folder);

/// The list with these in place of its recorded kinds. They take the place of a public table's too, since their times
/// are taken as the model defines them.
EvidenceList with_recordings(EvidenceList list, const Kinds& recorded);

}  // namespace tilecast
