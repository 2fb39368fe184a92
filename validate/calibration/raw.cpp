#include "validate/calibration/raw.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

#include "base/embedded.hpp"
#include "base/errors.hpp"
#include "base/input/json.hpp"
#include "ops/options/records.hpp"
#include "store/record_json.hpp"

namespace tilecast {

std::span<const EmbeddedFile> reference_microbenchmarks();

namespace {

using Json = nlohmann::ordered_json;

constexpr int max_nesting = 8;
constexpr Seconds time_limit{115};  // for all the benchmarks together
constexpr Seconds time_limit_for_one{45};

std::vector<Record> points_of(const Json& array) {
  if (!array.is_array()) throw std::invalid_argument("a benchmark's points are not an array");
  std::vector<Record> points;
  for (const Json& point : array) points.push_back(from_json_object(point.dump()));
  return points;
}

/// Returns why the benchmark failed, or nothing.
std::string run_one(Runner& runner, std::string_view name, Seconds limit, RawMeasurements& raw) {
  if (limit <= Seconds{0}) return "the time is up";
  const Record reply = runner.ask(fmt::format(R"({{"request":"microbenchmark","name":"{}"}})", name), limit);
  std::string error = cell_text(reply["error"]);
  if (error.empty()) {
    try {
      raw.points.emplace(name,
                         points_of(parse_json<Json>(cell_text(reply["points"]), max_nesting, NonFinite::refused)));
      return {};
    } catch (const std::exception&) {
      error = "the runner's reply has no points";
    }
  }
  runner.stop();  // a fault in a kernel spoils the process for the next benchmark
  return error;
}

}  // namespace

std::string raw_json(const RawMeasurements& raw) {
  std::vector<std::string> benchmarks;
  for (const auto& [name, points] : raw.points) {
    std::string lines;
    for (const Record& point : points) lines += (lines.empty() ? "\n      " : ",\n      ") + to_json_object(point);
    benchmarks.push_back(fmt::format("    {}: [{}\n    ]", to_json_value(name), lines));
  }
  return fmt::format(
      "{{\n  \"format\": {},\n  \"measured_at\": {},\n  \"gpu\": {},\n  \"sm_count\": {},\n  \"versions\": {},\n"
      "  \"timing_method\": {},\n  \"benchmarks\": {{\n{}\n  }}\n}}\n",
      raw.format, to_json_value(raw.measured_at), to_json_value(raw.device.name), raw.device.sm_count,
      to_json_object(raw.device.versions), to_json_value(raw.device.timing_method), fmt::join(benchmarks, ",\n"));
}

RawMeasurements parse_raw(std::string_view text, const std::string& path) try {
  const Json json = parse_json<Json>(text, max_nesting, NonFinite::refused);
  const double format = json.at("format");
  if (format > raw_format) throw InputError("it is from a newer Tilecast; upgrade");
  RawMeasurements raw{.format = static_cast<int>(std::max(format, 1.0)),
                      .measured_at = json.at("measured_at"),
                      .device = {.name = json.at("gpu"),
                                 .sm_count = json.at("sm_count"),
                                 .versions = from_json_object(json.at("versions").dump()),
                                 .timing_method = json.at("timing_method")}};
  for (const auto& [name, points] : json.at("benchmarks").items()) raw.points.emplace(name, points_of(points));
  return raw;
} catch (const std::exception& error) {
  const std::string_view cause = error.what();  // the JSON library's messages start with a code in brackets
  throw InputError(fmt::format("{} is not a file that 'tilecast calibrate --raw' wrote: {}", path,
                               cause.starts_with('[') ? cause.substr(cause.find(' ') + 1) : cause));
}

const RawMeasurements& reference_measurements() {
  const EmbeddedFile& file = reference_microbenchmarks().front();
  static const RawMeasurements raw = parse_raw(file.text, std::string(file.name));
  return raw;
}

RawMeasurements run_microbenchmarks(Runner& runner, const Device& device, const MicrobenchmarkObserver& observer) {
  using Clock = std::chrono::steady_clock;
  const auto deadline = Clock::now() + time_limit;
  RawMeasurements raw{.measured_at = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))), .device = device};
  for (const std::string_view name : microbenchmark_names) {
    observer.starting(name);
    const std::string error =
        run_one(runner, name, std::min<Seconds>(time_limit_for_one, deadline - Clock::now()), raw);
    if (error.empty()) continue;
    if (name == microbenchmark_names.front()) throw NoGpuError(error);
    observer.failed(fmt::format("the benchmark {} failed: {}", name, error));
  }
  return raw;
}

}  // namespace tilecast
