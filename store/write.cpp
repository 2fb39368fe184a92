#include "store/write.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/records/result.hpp"
#include "store/record_json.hpp"
#include "store/sql.hpp"

namespace tilecast {
namespace {

constexpr auto insert_measurement =
    "INSERT OR REPLACE INTO measurements (case_id, measured_us, error) VALUES (?, ?, ?)";

Value error_of(const Record& record) {
  return record[field_name(&Result::error)] == Value{""} ? Value{} : record[field_name(&Result::error)];
}

/// The fields that have no column of their own.
std::string other_fields(const Record& record, std::initializer_list<std::string_view> columns) {
  Record others;
  for (const auto& [name, value] : record.fields()) {
    if (std::ranges::find(columns, name) == columns.end()) others.set(name, value);
  }
  return to_json_object(others);
}

std::string measured_details(const Record& measurement) {
  return other_fields(measurement, {field_name(&Result::measured_us), field_name(&Result::error)});
}

std::string predicted_details(const Record& prediction) {
  return other_fields(
      prediction, {field_name(&Result::engine), field_name(&Result::time_us), field_name(&Result::time_low_us),
                   field_name(&Result::time_high_us), field_name(&Result::roofline_us), field_name(&Result::error)});
}

}  // namespace

Count begin_run(Database& database, const Run& run) {
  in_transaction(database, [&](SQLite::Database& connection) {
    SQLite::Statement insert(
        connection,
        "INSERT INTO runs (uid, started_at, command, arguments, tag, tool_version, gpu, versions, timing_method) "
        "VALUES (lower(hex(randomblob(16))), strftime('%Y-%m-%dT%H:%M:%SZ', 'now'), ?, ?, ?, ?, ?, ?, ?)");
    bound(insert, {run.command, run.arguments, null_if_empty(run.tag), run.tool_version, null_if_empty(run.gpu),
                   to_json_object(run.versions), null_if_empty(run.timing_method)})
        .exec();
  });
  return database.connection().getLastInsertRowid();
}

void finish_run(Database& database, Count run_id) {
  in_transaction(database, [&](SQLite::Database& connection) {
    SQLite::Statement update(connection,
                             "UPDATE runs SET finished_at = strftime('%Y-%m-%dT%H:%M:%SZ', 'now') WHERE id = ?");
    bound(update, {run_id}).exec();
  });
}

Count add_spec(Database& database, const std::string& hw, const std::string& text) {
  Count id = 0;
  in_transaction(database, [&](SQLite::Database& connection) { id = find_or_insert_spec(connection, hw, text); });
  return id;
}

void add_cases(Database& database, Count run_id, std::span<StoredCase> cases) {
  in_transaction(database, [&](SQLite::Database& connection) {
    SQLite::Statement last(connection, "SELECT max(position) FROM cases WHERE run_id = ?");
    bound(last, {run_id}).executeStep();
    Count position = last.getColumn(0).getInt64();
    last.reset();

    SQLite::Statement add_case(connection,
                               "INSERT INTO cases (run_id, position, spec_id, kernel, impl, family, problem, schedule) "
                               "VALUES (?, ?, ?, ?, ?, ?, ?, ?)");
    SQLite::Statement add_prediction(
        connection,
        "INSERT INTO predictions (case_id, engine, time_us, time_low_us, time_high_us, roofline_us, error) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)");
    SQLite::Statement add_measurement(connection, insert_measurement);
    SQLite::Statement add_details(connection,
                                  "INSERT INTO details (case_id, given, predicted, measured) VALUES (?, ?, ?, ?)");
    SQLite::Statement add_plan(connection, "INSERT INTO plans (id, plan) VALUES (?, ?) ON CONFLICT DO NOTHING");
    const std::string* last_plan = nullptr;
    const Record nothing;
    for (StoredCase& row : cases) {
      bound(add_case, {run_id, ++position, row.spec_id, row.kernel, row.impl, row.family,
                       to_canonical_json(row.problem), to_canonical_json(row.schedule)})
          .exec();
      row.id = connection.getLastInsertRowid();
      row.run_id = run_id;
      if (row.plan && std::exchange(last_plan, row.plan.get()) != row.plan.get())
        bound(add_plan, {row.plan_id(), *row.plan}).exec();
      const Record& predicted = row.prediction ? *row.prediction : nothing;
      const Record& measured = row.measurement ? *row.measurement : nothing;
      if (row.prediction) {
        bound(add_prediction,
              {row.id, predicted[field_name(&Result::engine)], predicted[field_name(&Result::time_us)],
               predicted[field_name(&Result::time_low_us)], predicted[field_name(&Result::time_high_us)],
               predicted[field_name(&Result::roofline_us)], error_of(predicted)})
            .exec();
      }
      if (row.measurement)
        bound(add_measurement, {row.id, measured[field_name(&Result::measured_us)], error_of(measured)}).exec();
      bound(add_details, {row.id, to_json_object(row.given), predicted_details(predicted), measured_details(measured)})
          .exec();
    }
  });
}

void set_measurement(Database& database, Count case_id, const Record& measurement) {
  set_measurements(database, std::array{StoredCase{.id = case_id, .measurement = measurement}});
}

void set_measurements(Database& database, std::span<const StoredCase> cases) {
  in_transaction(database, [&](SQLite::Database& connection) {
    SQLite::Statement insert(connection, insert_measurement);
    SQLite::Statement update(connection, "UPDATE details SET measured = ? WHERE case_id = ?");
    for (const StoredCase& row : cases) {
      const Record& measurement = *row.measurement;
      bound(insert, {row.id, measurement[field_name(&Result::measured_us)], error_of(measurement)}).exec();
      bound(update, {measured_details(measurement), row.id}).exec();
    }
  });
}

void add_figures(Database& database, Count run_id, Count spec_id, std::span<const Figure> figures) {
  in_transaction(database, [&](SQLite::Database& connection) {
    SQLite::Statement insert(
        connection, "INSERT INTO figures (run_id, name, spec_id, unit, measured, datasheet) VALUES (?, ?, ?, ?, ?, ?)");
    for (const Figure& figure : figures) {
      bound(insert, {run_id, figure.name, spec_id, figure.unit, figure.measured, Value{}});
      if (figure.datasheet) insert.bind(6, *figure.datasheet);
      insert.exec();
    }
  });
}

}  // namespace tilecast
