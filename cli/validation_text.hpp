#pragma once

#include <span>
#include <string>

#include "report/writer.hpp"
#include "store/rows.hpp"

namespace tilecast {

/// Predicted against measured for each family, the worst cases and the failures, as text or as Markdown. There
/// must be a case, and each must have a prediction and a measurement, if only failed ones.
std::string validation_text(std::span<const StoredCase> cases, const Run& run, Format format);

/// A case as a row of a table for people.
Record brief_record(const StoredCase& row);

}  // namespace tilecast
