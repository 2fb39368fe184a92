#include "kernels/runner/case_requests.hpp"

#include <cuda_profiler_api.h>

#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "kernels/ops/workload.hpp"

namespace tilecast {
namespace {

using nlohmann::json;

CaseFields case_of(const json& request) { return read_case_fields(request.value("case", json())); }

struct CheckedWorkload {
  Call call;
  double relative_error;
};

/// Runs a case once on each set of its operands, and throws if a result is wrong. The call takes the sets in turn.
CheckedWorkload run_checked(Testbed& testbed, const CaseFields& fields, bool exact_buffers) {
  testbed.memory.start_case(exact_buffers);
  std::vector<Call> calls;
  double error = 0;
  for (int set = fields.conditions().cache == Cache::rotating ? rotating_sets : 1; set > 0; --set) {
    testbed.memory.start_set(calls.size());
    const Workload workload = find_maker(fields).make(testbed, fields);
    workload.call();
    error = std::max(error, workload.verify());
    calls.push_back(workload.call);
  }
  return {[calls, turn = std::size_t{0}]() mutable { calls[turn++ % calls.size()](); }, error};
}

double rounded(double value, double per_unit) { return std::round(value * per_unit) / per_unit; }

}  // namespace

json prepare_cases(Testbed& testbed, const json& request) {
  if (!request.contains("cases") || !request["cases"].is_array()) throw InputError("prepare needs an array 'cases'");
  std::vector<Program> programs;
  for (const json& object : request["cases"]) {
    try {
      const CaseFields fields = read_case_fields(object);
      for (Program& program : find_maker(fields).programs(fields)) programs.push_back(std::move(program));
    } catch (const InputError&) {
      continue;  // the case gets its error when it is measured
    }
  }
  testbed.gpu.prepare(
      programs, [](std::size_t done, std::size_t all) { std::fprintf(stderr, "compiled %zu of %zu\n", done, all); });
  return json::object();
}

json check_case(Testbed& testbed, const json& request) {
  return {{"seen_relative_error", run_checked(testbed, case_of(request), true).relative_error}};
}

json measure_case(Testbed& testbed, const json& request) {
  constexpr std::size_t longest_name = 150;
  const CaseFields fields = case_of(request);
  const Conditions conditions = fields.conditions();
  const CheckedWorkload workload = run_checked(testbed, fields, false);
  const Timing timing = testbed.timer.time(workload.call, conditions);
  const auto [x, y, z] = timing.main.grid;
  return {{"measured_us", rounded(timing.time_us(), 1e3)},
          {"seen_spread", rounded(timing.spread(), 1e4)},
          {"seen_repeats", timing.samples_us.size()},
          {"seen_sm_mhz", std::lround(timing.sm_mhz)},
          {"seen_launches", timing.launches},
          {"seen_memsets", timing.memsets},
          {"seen_main_us", rounded(timing.main.duration_us, 1e3)},
          {"seen_grid", std::to_string(x) + "x" + std::to_string(y) + "x" + std::to_string(z)},
          {"seen_threads", timing.main.threads},
          {"seen_registers", timing.main.registers},
          {"seen_shared_bytes", timing.main.shared_bytes},
          {"seen_name", timing.main.name.substr(0, longest_name)},
          {"seen_relative_error", workload.relative_error}};
}

json profile_case(Testbed& testbed, const json& request) {
  const CaseFields fields = case_of(request);
  const bool cold = fields.conditions().cache == Cache::cold;
  const Call call = run_checked(testbed, fields, false).call;
  if (cold) {
    testbed.timer.flush_l2();
  } else {
    call();
  }
  testbed.gpu.synchronize();
  check(cudaProfilerStart());
  call();
  testbed.gpu.synchronize();
  check(cudaProfilerStop());
  return json::object();
}

}  // namespace tilecast
