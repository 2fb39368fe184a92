#include "validate/run_writer.hpp"

#include "model/plan/json.hpp"
#include "ops/implementations.hpp"
#include "store/write.hpp"
#include "validate/stored_case.hpp"
#include "validate/version.hpp"

namespace tilecast {

Count store_spec(Database& database, const Spec& spec) {
  return add_spec(database, spec.hardware.name, spec_json(spec.entries));
}

Count store_run(Database& database, Run run, CaseSet& set) {
  const Count spec_id = store_spec(database, *set.spec);
  for (StoredCase& row : set.cases) row.spec_id = spec_id;
  run.tool_version = tool_version();
  const Count run_id = begin_run(database, run);
  add_cases(database, run_id, set.cases);
  return run_id;
}

PredictionWriter::PredictionWriter(const std::filesystem::path& database, Run run)
    : database_(database, Database::Access::write), run_(std::move(run)) {
  run_.tool_version = tool_version();
}

void PredictionWriter::add(const Answer& answer) {
  if (!answer.outcome) return;
  StoredCase row = stored_case(answer);
  if (answer.source.request.problem.kernel == launch_kernel && std::holds_alternative<Prediction>(*answer.outcome)) {
    const auto plan = std::get<PricedPlan>(lower(answer.source.request, answer.source.spec->hardware)).facts;
    row.plan = std::make_shared<const std::string>(plan_json(*plan));
    row.prediction->set(made_plan_field, plan_id(*plan));
  }
  add(std::move(row), answer.source.spec);
}

void PredictionWriter::add(StoredCase row, const std::shared_ptr<const Spec>& spec) {
  const auto [spec_id, is_new] = spec_ids_.try_emplace(spec);
  if (is_new) spec_id->second = store_spec(database_, *spec);
  waiting_.emplace_back(std::move(row)).spec_id = spec_id->second;
  if (waiting_.size() == cases_in_a_commit) flush();
}

void PredictionWriter::flush() {
  if (run_.id == 0) run_.id = begin_run(database_, run_);
  add_cases(database_, run_.id, waiting_);
  waiting_.clear();
}

Count PredictionWriter::finish() {
  flush();
  finish_run(database_, run_.id);
  return run_.id;
}

}  // namespace tilecast
