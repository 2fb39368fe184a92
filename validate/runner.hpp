#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/record.hpp"
#include "store/rows.hpp"
#include "validate/process.hpp"

// Our side of the protocol in docs/runners.md.
namespace tilecast {

/// There is no GPU to measure on, or no runner that can use it. The command's exit status is 4.
class NoGpuError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class RunnerKind { cuda, torch };

RunnerKind runner_for(const StoredCase& row);

/// False for a library that chooses its own schedule, about which the model can only guess.
bool takes_schedule(std::string_view impl);

/// The runner's program in a folder, which is normally `program_folder()`.
std::filesystem::path runner_path(RunnerKind kind, const std::filesystem::path& folder);

struct Device {
  std::string name;
  Count sm_count = 0;
  Record versions;
  std::string timing_method;
};

/// A request line that carries one case.
std::string case_request(std::string_view request, const Record& fields);

/// A runner's process, started when it is needed and again after a crash or a hang.
class Runner {
 public:
  explicit Runner(std::filesystem::path program) : program_(std::move(program)) {}

  /// Throws a NoGpuError that gives the cause.
  Device device();

  /// Compiles ahead. A fault is not reported here: it comes again with the case that has it. `progress` is called at
  /// least once a second, with counts of kernels, which are both 0 unless the runner reports them.
  void prepare(std::span<const Record> cases, const std::function<void(Count compiled, Count all)>& progress);

  /// The reply, which has a positive `measured_us` or else an `error`. After a failure it checks that the GPU still
  /// answers, and throws a NoGpuError if not, so that one fault does not fail all the cases after it.
  Record measure(const Record& fields, Seconds limit);

  /// Sends any request line. A crash, a hang or a malformed reply comes back as a reply with an `error`.
  Record ask(const std::string& request, Seconds limit, const Process::Waiting& waiting = {});

  /// Frees the GPU.
  void stop() { process_.reset(); }

  const std::filesystem::path& program() const { return program_; }

 private:
  void recover();

  std::filesystem::path program_;
  std::unique_ptr<Process> process_;
};

}  // namespace tilecast
