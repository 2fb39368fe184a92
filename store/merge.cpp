#include "store/merge.hpp"

#include <fmt/format.h>

#include <map>
#include <optional>

#include "base/errors.hpp"
#include "store/sql.hpp"

namespace tilecast {
namespace {

/// Copies rows of one table with whatever columns it has, so that a migration need not touch this file.
class RowCopier {
 public:
  RowCopier(SQLite::Database& target, SQLite::Database& source, std::string_view table, std::string_view key)
      : select_(source, fmt::format("SELECT * FROM {} WHERE {} = ? ORDER BY rowid", table, key)),
        insert_(target, fmt::format("INSERT INTO {} VALUES ({}) ON CONFLICT DO NOTHING", table,
                                    fmt::join(std::vector<char>(select_.getColumnCount(), '?'), ", "))) {}

  /// Goes to the source's rows with this key.
  void find(const Value& key) { bound(select_, {key}); }
  bool next() { return select_.executeStep(); }
  SQLite::Column operator[](const char* column) const { return select_.getColumn(column); }

  /// Inserts the current row with some columns replaced. False if the target has it already.
  bool copy(std::initializer_list<std::pair<const char*, Value>> replaced) {
    insert_.reset();
    for (int column = 0; column < select_.getColumnCount(); ++column) {
      bind_value(insert_, column + 1, column_value(select_.getColumn(column)));
    }
    for (const auto& [column, value] : replaced) bind_value(insert_, select_.getColumnIndex(column) + 1, value);
    return insert_.exec() == 1;
  }

  /// For the tables with at most one row for each case.
  bool copy_for_case(Count source_id, Count target_id) {
    find(source_id);
    return next() && copy({{"case_id", target_id}});
  }

 private:
  SQLite::Statement select_;
  SQLite::Statement insert_;
};

class Merger {
 public:
  Merger(SQLite::Database& target, SQLite::Database& source) : target_(target), source_(source) {}

  Merged merge_all() {
    SQLite::Statement specs(source_, "SELECT id, hw, spec FROM specs");
    while (specs.executeStep()) {
      spec_ids_[specs.getColumn(0).getInt64()] =
          find_or_insert_spec(target_, specs.getColumn(1).getString(), specs.getColumn(2).getString());
    }
    for (SQLite::Statement plans(source_, "SELECT id FROM plans"); plans.executeStep();) {
      plans_.find(plans.getColumn(0).getString());
      plans_.next();
      plans_.copy({});
    }
    SQLite::Statement runs(source_, "SELECT id FROM runs ORDER BY id");
    while (runs.executeStep()) merge_run(runs.getColumn(0).getInt64());
    return added_;
  }

 private:
  void merge_run(Count source_id) {
    runs_.find(source_id);
    runs_.next();
    added_.runs += runs_.copy({{"id", {}}}) ? 1 : 0;
    bound(find_run_, {runs_["uid"].getString()}).executeStep();
    const Count run_id = find_run_.getColumn(0).getInt64();
    bound(finish_run_, {column_value(runs_["finished_at"]), run_id}).exec();

    for (cases_.find(source_id); cases_.next();) merge_case(run_id);
    for (figures_.find(source_id); figures_.next();) {
      figures_.copy({{"run_id", run_id}, {"spec_id", spec_ids_[figures_["spec_id"].getInt64()]}});
    }
  }

  void merge_case(Count run_id) {
    const Count source_id = cases_["id"].getInt64();
    const Count spec_id = spec_ids_[cases_["spec_id"].getInt64()];
    added_.cases += cases_.copy({{"id", {}}, {"run_id", run_id}, {"spec_id", spec_id}}) ? 1 : 0;
    bound(find_case_, {run_id, cases_["position"].getInt64()}).executeStep();
    const Count case_id = find_case_.getColumn(0).getInt64();

    predictions_.copy_for_case(source_id, case_id);
    if (measurements_.copy_for_case(source_id, case_id)) {
      ++added_.measurements;
      bound(drop_details_, {case_id}).exec();  // they date from before the measurement
    }
    details_.copy_for_case(source_id, case_id);
  }

  SQLite::Database& target_;
  SQLite::Database& source_;
  RowCopier plans_{target_, source_, "plans", "id"};
  RowCopier runs_{target_, source_, "runs", "id"};
  RowCopier cases_{target_, source_, "cases", "run_id"};
  RowCopier figures_{target_, source_, "figures", "run_id"};
  RowCopier predictions_{target_, source_, "predictions", "case_id"};
  RowCopier measurements_{target_, source_, "measurements", "case_id"};
  RowCopier details_{target_, source_, "details", "case_id"};
  SQLite::Statement find_run_{target_, "SELECT id FROM runs WHERE uid = ?"};
  SQLite::Statement finish_run_{target_, "UPDATE runs SET finished_at = ? WHERE id = ? AND finished_at IS NULL"};
  SQLite::Statement find_case_{target_, "SELECT id FROM cases WHERE run_id = ? AND position = ?"};
  SQLite::Statement drop_details_{target_, "DELETE FROM details WHERE case_id = ?"};
  std::map<Count, Count> spec_ids_;  ///< the target's for each of the source's
  Merged added_;
};

}  // namespace

Merged merge(Database& target, const Database& source) {
  std::error_code missing;
  if (!std::filesystem::exists(source.path(), missing)) {
    throw InputError(fmt::format("{}: no such database to merge", source.path().string()));
  }
  if (std::filesystem::equivalent(target.path(), source.path(), missing)) return {};
  source.check_intact();

  Merged added;
  in_transaction(target, [&](SQLite::Database& connection) {
    const SQLite::Transaction snapshot(source.connection());
    added = Merger(connection, source.connection()).merge_all();
  });
  return added;
}

}  // namespace tilecast
