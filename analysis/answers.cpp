#include "analysis/answers.hpp"

#include <algorithm>
#include <utility>

#include "analysis/map_in_order.hpp"
#include "analysis/predict.hpp"
#include "base/errors.hpp"
#include "base/records/provenance.hpp"

namespace tilecast {
namespace {

/// The cells as they were typed, since they make no case.
Record malformed_record(const SourcedCase& source) {
  Record record;
  for (const Cell& cell : source.cells) record.set(cell.name, cell.text);
  for (const std::string& column : result_columns({})) record.set(column, record[column]);
  record.set(field_name(&Provenance::error), source.error);
  return record;
}

}  // namespace

Answer answer(SourcedCase source) {
  std::optional<Outcome> outcome;
  Record record;
  if (source.error.empty()) {
    const Hardware& hardware = source.spec->hardware;
    try {
      outcome = predict(source.request, hardware);
    } catch (const InputError& error) {
      source.error = error.what();
    }
    record = outcome ? result_record(source.request, hardware, *outcome)
                     : result_record(source.request, hardware, Refusal{.reason = source.error});
  } else {
    record = malformed_record(source);
  }
  record.reserve(record.fields().size() + source.extras.fields().size());
  for (const Field& extra : source.extras.fields()) record.set(extra.name, extra.value);
  return {std::move(source), std::move(outcome), std::move(record)};
}

void answer_all(CaseSource& cases, const std::function<void(const Answer&)>& deliver, int threads) {
  map_in_order(
      threads, [&] { return cases.next(); }, [](SourcedCase& source) { return answer(std::move(source)); }, deliver);
}

std::vector<std::string> answer_columns(const CaseSource& cases) {
  std::vector<std::string> columns = result_columns(cases.kernels());
  for (std::string& extra : cases.extra_columns()) {
    if (std::ranges::count(columns, extra) == 0) columns.push_back(std::move(extra));
  }
  return columns;
}

}  // namespace tilecast
