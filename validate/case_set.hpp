#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "analysis/case_source.hpp"
#include "store/rows.hpp"

// Cases with their predictions, ready to be measured or compared.
namespace tilecast {

/// Far more than a day's measuring, and few enough to hold in memory. A replay has no limit.
inline constexpr Count max_validated_cases = 200'000;

/// Keeps the cases of these kernels and implementations. An empty list keeps all.
struct FamilyFilter {
  std::vector<std::string> kernels;
  std::vector<std::string> impls;

  bool keeps(const StoredCase& row) const;
};

/// One part of a set that is dealt out like cards, so that each part has its share of every family.
struct Shard {
  Count index = 1;  ///< from 1
  Count count = 1;

  bool keeps(Count position) const { return position % count == index - 1; }
};

/// `I/N`. Throws an InputError.
Shard parse_shard(std::string_view text);

/// Cases for one GPU.
struct CaseSet {
  std::shared_ptr<const Spec> spec;
  std::vector<StoredCase> cases;
};

/// What the user should be told about the cases that were read.
struct Remarks {
  static constexpr std::size_t malformed_kept = 10;

  std::vector<std::string> warnings;
  Count malformed = 0;
  std::vector<std::string> first_malformed;
  std::map<std::string, Count> skipped;  ///< rows, by the reason
};

/// Reads all the cases of a query. Throws an InputError if there are too many.
std::vector<SourcedCase> read_all(const CaseQuery& query, Remarks& remarks);

/// What the model rejects is a mistake if it was typed. If it was drawn, it is measured all the same, since a new
/// kernel's times are needed to write its model.
enum class CaseOrigin { typed, drawn };

/// Predicts the cases for the GPU that will measure them, whatever GPU they name. A case that cannot be measured has
/// its failed measurement already. A table's own `measured_us` becomes `measured_before_us`.
CaseSet cases_to_measure(std::vector<SourcedCase> cases, CaseOrigin origin, const std::shared_ptr<const Spec>& spec,
                         Remarks& remarks);

/// Predicts the rows of a table, in flat memory, and delivers each with the measurement that it holds. Rows with no
/// measurement are skipped.
void replay_table(const CaseQuery& query, const FamilyFilter& filter, Remarks& remarks,
                  const std::function<void(StoredCase, const std::shared_ptr<const Spec>&)>& deliver);

/// A query for each recording in a folder, for the GPU that its subfolder is named after. Throws an InputError if
/// there is none.
std::vector<CaseQuery> recordings_in(const std::filesystem::path& folder);

/// Of a case table, or of launches if the file's name ends in `.jsonl`.
CaseQuery query_of_recording(const std::filesystem::path& file);

}  // namespace tilecast
