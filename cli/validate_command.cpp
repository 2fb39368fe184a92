#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iostream>

#include "analysis/predict.hpp"
#include "cli/common_flags.hpp"
#include "cli/console.hpp"
#include "cli/database_flags.hpp"
#include "cli/picture_flags.hpp"
#include "cli/run_progress.hpp"
#include "cli/validate_request.hpp"
#include "cli/validation_text.hpp"
#include "model/errors.hpp"
#include "store/query.hpp"
#include "store/write.hpp"
#include "validate/measure.hpp"
#include "validate/peers.hpp"
#include "validate/stored_case.hpp"
#include "validate/summary.hpp"

namespace tilecast {
namespace {

using Source = ValidateRequest::Source;

constexpr std::size_t most_errors_shown = 10;

class DoesNotFitError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A stored run and its cases.
struct Validated {
  Run run;
  std::vector<StoredCase> cases;
};

void print_remarks(const Remarks& remarks) {
  std::ranges::for_each(remarks.warnings, print_warning);
  for (const auto& [reason, rows] : remarks.skipped) print_error(fmt::format("skipped {} rows: {}", rows, reason));
  const std::size_t shown = std::min(remarks.malformed.size(), most_errors_shown);
  std::ranges::for_each(std::span(remarks.malformed).first(shown), print_error);
  if (remarks.malformed.size() > shown)
    print_error(fmt::format("and {} more malformed cases", remarks.malformed.size() - shown));
}

template <typename Item>
void keep_shard(std::vector<Item>& items, const Shard& shard) {
  std::vector<Item> kept;
  for (Count position = 0; position < std::ssize(items); ++position) {
    if (shard.keeps(position)) kept.push_back(std::move(items[position]));
  }
  items = std::move(kept);
}

/// The recordings of the GPU that `--hw` describes, or of all GPUs, with the command line's spec and engine.
std::vector<CaseQuery> wanted_recordings(const Arguments& arguments, const CaseQuery& given) {
  if (arguments.has("mig"))
    throw InputError("the recordings are of whole GPUs; with --mig, name a table of your own, as in --replay FILE");
  std::vector<CaseQuery> queries = recordings_in(program_folder() / "tilecast-recorded");
  if (const auto hw = arguments.value("hw")) {
    const Hardware wanted = load_hardware(*hw);
    std::erase_if(queries, [&](const CaseQuery& query) {
      return std::ranges::find_first_of(wanted.device_names, load_hardware(query.options.front().text).device_names) ==
             wanted.device_names.end();
    });
    if (queries.empty()) {
      throw InputError(
          fmt::format("there are no recordings of the {}; name a table, as in --replay FILE", wanted.product));
    }
  }
  for (CaseQuery& query : queries) {
    if (arguments.has("hw")) query.options.clear();
    query.options.insert(query.options.end(), given.options.begin(), given.options.end());
    query.settings = given.settings;
  }
  return queries;
}

std::vector<Validated> replay(const Arguments& arguments, const ValidateRequest& request, Remarks& remarks) {
  std::vector<CaseSet> sets;
  const bool own_table = request.source == Source::recorded_table;
  for (const CaseQuery& query : own_table ? std::vector{request.query} : wanted_recordings(arguments, request.query)) {
    add_replayed(sets, query, request.filter, remarks);
  }
  print_remarks(remarks);
  const std::string origin = request.query.table.value_or("the recordings");
  if (sets.empty())
    throw InputError(fmt::format("nothing to compare in {}: no wanted row has both a model and a measured_us", origin));

  Database database(database_path(arguments), Database::Access::write);
  std::vector<Validated> runs;
  for (CaseSet& set : sets) {
    keep_shard(set.cases, request.shard);
    if (set.cases.empty()) throw InputError("the shard is empty; there are fewer cases than shards");
    compare_with_peers(set.cases);
    const Hardware& hardware = set.spec->hardware;
    Run run = run_of("replay", arguments);
    run.gpu = hardware.device_names.empty() ? hardware.product : hardware.device_names.front();
    run.timing_method = "as in " + origin;
    run.id = store_run(database, run, set);
    finish_run(database, run.id);
    runs.push_back({std::move(run), std::move(set.cases)});
  }
  return runs;
}

std::shared_ptr<const Spec> spec_to_use(const Arguments& arguments, const Device& device) {
  const Spec named = arguments.has("hw") ? load_spec(*arguments.value("hw")) : spec_for(device);
  const std::vector<std::string> settings = arguments.values("set");
  auto spec = std::make_shared<const Spec>(settings.empty() ? named : with_settings(named, settings));
  if (const auto difference = mismatch(spec->hardware, device)) {
    if (!arguments.has("force")) throw InputError(*difference + "; add --force to compare them all the same");
    print_warning(*difference);
  }
  return spec;
}

/// Among many cases, one that the model refuses is tried all the same. Alone, it ends the command as it ends `predict`.
void check_runs_as_asked(const Case& request, const Hardware& hardware) {
  const Outcome outcome = predict(request, hardware);
  const auto* refusal = std::get_if<Refusal>(&outcome);
  if (refusal == nullptr) return;
  if (refusal->kind == Refusal::Kind::does_not_fit) throw DoesNotFitError(refusal->reason);
  throw InputError(refusal->reason);
}

CaseSet planned_cases(const Arguments& arguments, const ValidateRequest& request, std::vector<SourcedCase> cases,
                      const Device& device, Remarks& remarks) {
  const auto spec = spec_to_use(arguments, device);
  const bool drawn = request.source == Source::suite;
  if (drawn) {
    const Engine engine = cases.front().request.engine;  // all that the options say of a suite's cases
    cases = draw_suite(request.suite, request.seed, request.filter, spec);
    for (SourcedCase& each : cases) each.request.engine = engine;
  }
  const bool is_single = !drawn && !request.query.table && cases.size() == 1;
  if (is_single) check_runs_as_asked(cases.front().request, spec->hardware);
  keep_shard(cases, request.shard);
  if (cases.empty()) throw InputError("there is no case to measure: this GPU runs none of them, or the shard is empty");
  CaseSet set = cases_to_measure(std::move(cases), drawn ? CaseOrigin::drawn : CaseOrigin::typed, spec, remarks);
  if (is_single && set.cases.front().measurement)
    throw InputError(cell_text((*set.cases.front().measurement)["error"]));
  return set;
}

Validated resumed(const Database& database, const Run& run) {
  Validated validated{run, read_run(database, run.id)};
  const auto left = std::ranges::count_if(validated.cases, [](const StoredCase& row) { return !row.measurement; });
  print_error(fmt::format("resuming run {} of {}: {} of {} cases are left", run.id, run.started_at, left,
                          validated.cases.size()));
  return validated;
}

/// Stores a new run with its cases still unmeasured, or finds the one to resume.
Validated begin(const Arguments& arguments, const ValidateRequest& request, std::vector<SourcedCase> cases,
                Database& database, Rig& rig, Remarks& remarks) {
  const Observer warner{.warn = print_warning};
  if (request.source == Source::unfinished) {
    const auto run = run_to_resume(database, rig.device(), {});
    if (!run)
      throw InputError(
          fmt::format("{} has no unfinished run on {} to resume", database.path().string(), rig.device().name));
    Validated validated = resumed(database, *run);
    check_runners(rig, validated.cases, IfUnmeasurable::fail, warner);
    return validated;
  }

  const bool drawn = request.source == Source::suite;
  CaseSet set = planned_cases(arguments, request, std::move(cases), rig.device(), remarks);
  print_remarks(remarks);
  check_runners(rig, set.cases, drawn ? IfUnmeasurable::drop : IfUnmeasurable::fail, warner);
  if (arguments.has("resume")) {
    if (const auto run = run_to_resume(database, rig.device(), set.cases)) return resumed(database, *run);
    print_warning("no unfinished run has these cases, so a new one begins");
  }
  Arguments stated = arguments;
  if (drawn && !arguments.has("suite")) stated.flags.push_back({"suite", "quick"});
  if (drawn && request.suite != Suite::speed && !arguments.has("seed"))
    stated.flags.push_back({"seed", std::to_string(request.seed)});
  Run run = run_of("validate", stated);
  rig.describe(run);
  run.id = store_run(database, run, set);
  return {std::move(run), std::move(set.cases)};
}

Validated measure(const Arguments& arguments, const ValidateRequest& request, Remarks& remarks) {
  // Read first, so that a mistake in the input shows on a machine without a GPU too.
  refuse_slices(arguments);
  std::vector<SourcedCase> cases = read_all(request.query, remarks);
  for (const SourcedCase& each : cases) {
    if (each.spec) refuse_slice(each.spec->hardware);
  }
  Rig rig(program_folder());
  Database database(database_path(arguments), Database::Access::write);
  Validated validated = begin(arguments, request, std::move(cases), database, rig, remarks);
  try {
    RunProgress progress;
    const Observer observer{std::bind_front(&RunProgress::show, &progress), print_warning};
    measure_cases(database, rig, validated.cases, observer);
    if (arguments.has("counters")) count_traffic(database, rig, validated.cases, observer);
  } catch (const NoGpuError& error) {
    throw NoGpuError(fmt::format(
        "the GPU stopped answering ({}); what was measured is stored, and --resume does the rest", error.what()));
  }
  for (const StoredCase* row : compare_with_peers(validated.cases))
    set_measurement(database, row->id, *row->measurement);
  finish_run(database, validated.run.id);
  return validated;
}

void print_results(std::span<const Validated> runs, Format format) {
  const bool has_rows = format == Format::json || format == Format::csv;
  std::vector<Record> records;
  for (const auto& [run, cases] : runs) {
    (has_rows ? std::cerr : std::cout) << validation_text(cases, run, has_rows ? Format::text : format) << '\n';
    if (has_rows) std::ranges::transform(cases, std::back_inserter(records), output_record);
  }
  std::cout.flush();
  if (!has_rows) return;
  const auto writer = make_writer(format, std::cout, in_column_order(columns_of(records)));
  for (const Record& record : records) writer->write(record);
  writer->finish();
  std::cout.flush();
}

/// The history is that of the same GPUs, kernels and implementations.
void draw_runs(std::span<const Validated> runs, const Database& database, Pictures& pictures) {
  Filter these;
  Filter alike;
  const auto include = [](std::vector<std::string>& names, const std::string& name) {
    if (std::ranges::count(names, name) == 0) names.push_back(name);
  };
  for (const auto& [run, cases] : runs) {
    these.runs.push_back(run.id);
    for (const StoredCase& row : cases) {
      include(alike.hardware, row.hw);
      include(alike.kernels, row.kernel);
      include(alike.impls, row.impl);
    }
  }
  pictures.add_stored(database, these);
  pictures.add_history(database, alike);
}

/// The reasons for exit status 1.
std::vector<std::string> misses(std::span<const StoredCase> cases, std::optional<double> max_error_pct) {
  std::vector<std::string> found;
  if (const auto wrong = std::ranges::count_if(cases, is_wrong)) {
    found.push_back(fmt::format("{} of {} cases gave a wrong result", wrong, cases.size()));
  } else if (std::ranges::all_of(cases, [](const StoredCase& row) { return has_failed(*row.measurement); })) {
    found.emplace_back("no case could be measured");
  }
  if (!max_error_pct) return found;
  const std::vector<FamilyAccuracy> families = time_accuracy(cases);
  if (families.empty()) found.emplace_back("--max-error has no times to judge");
  for (const FamilyAccuracy& family : families) {
    if (family.accuracy.mean_pct <= *max_error_pct) continue;
    found.push_back(fmt::format("{}: the mean error of {:.2f}% is over --max-error {}", family.family,
                                family.accuracy.mean_pct, *max_error_pct));
  }
  return found;
}

ExitStatus run_validate(const Arguments& arguments) try {
  const Format format = output_format(arguments);
  const ValidateRequest request = validate_request(arguments);
  Pictures pictures("validate", arguments);
  Remarks remarks;
  const auto runs =
      request.replays() ? replay(arguments, request, remarks) : std::vector{measure(arguments, request, remarks)};
  std::vector<std::string> missed;
  for (const Validated& each : runs)
    std::ranges::move(misses(each.cases, request.max_error_pct), std::back_inserter(missed));
  print_judged([&] { print_results(runs, format); }, missed.empty() ? "" : missed.front());

  for (const Validated& each : runs)
    print_error(fmt::format("stored as run {} in {}", each.run.id, database_path(arguments).string()));
  std::ranges::for_each(missed, print_error);
  const ExitStatus status = missed.empty() ? ExitStatus::success : ExitStatus::failure;
  if (pictures.wanted()) draw_runs(runs, Database(database_path(arguments), Database::Access::read), pictures);
  return pictures.finish(remarks.malformed.empty() ? status : ExitStatus::bad_input);
} catch (const NoGpuError& error) {
  print_error(error.what());
  return ExitStatus::no_gpu;
} catch (const DoesNotFitError& error) {
  print_error(error.what());
  return ExitStatus::does_not_fit;
}

}  // namespace

Command validate_command() {
  return {
      .name = "validate",
      .summary = "Measure real kernels on a GPU, or replay recordings, and compare with the predictions",
      .usage = "[OPTIONS]\n\nThe cases are a suite, a table (--cases), or options as for predict. Every run is stored.",
      .flags = with_picture_flags(validate_flags()),
      .examples = {"tilecast validate --replay --kernel flash_attn --impl fa2",
                   "tilecast validate --suite full --seed 7 --max-error 10",
                   "tilecast validate --kernel gemm --impl cublas,triton --m 1k:8k:x2 --format csv"},
      .run = run_validate};
}

}  // namespace tilecast
