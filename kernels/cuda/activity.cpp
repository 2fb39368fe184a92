#include "kernels/cuda/activity.hpp"

#include <cupti.h>
#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "kernels/cuda/handles.hpp"

namespace tilecast {
namespace {

constexpr std::array recorded_kinds{CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMSET,
                                    CUPTI_ACTIVITY_KIND_MEMCPY};

bool recording = false;

/// CUPTI's callbacks carry no pointer of ours, and may run on its own thread even while the process exits. So there
/// is one inbox, and it is never destroyed.
struct Inbox {
  std::mutex mutex;
  std::vector<Activity> records;
};
Inbox& inbox() {
  static auto* const only = new Inbox;
  return *only;
}

void check_cupti(CUptiResult status) {
  if (status == CUPTI_SUCCESS) return;
  const char* text = "unknown error";
  cuptiGetResultString(status, &text);
  throw std::runtime_error(std::string("CUPTI: ") + text + " (is another profiler attached?)");
}

std::string demangled(const char* name) {
  if (name == nullptr) return {};
  if (!std::string_view(name).starts_with("_Z")) return name;
  const Owned<char*, free> readable(abi::__cxa_demangle(name, nullptr, nullptr, nullptr));
  return readable ? readable.get() : name;
}

Activity timed(std::string name, const auto& record) {
  return {std::move(name), record.start, 1e-3 * static_cast<double>(record.end - record.start)};
}

// Later versions of these records only add fields at the end.
void keep(const CUpti_Activity* record, std::vector<Activity>& records) {
  if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    Activity& activity = records.emplace_back(timed(demangled(kernel.name), kernel));
    activity.grid = {kernel.gridX, kernel.gridY, kernel.gridZ};
    activity.threads = kernel.blockX * kernel.blockY * kernel.blockZ;
    activity.registers = kernel.registersPerThread;
    activity.shared_bytes = kernel.staticSharedMemory + kernel.dynamicSharedMemory;
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
    records.push_back(timed("memset", *reinterpret_cast<const CUpti_ActivityMemset4*>(record)));
  } else if (record->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
    records.push_back(timed("memcpy", *reinterpret_cast<const CUpti_ActivityMemcpy5*>(record)));
  }
}

void CUPTIAPI lend_buffer(std::uint8_t** buffer, std::size_t* bytes, std::size_t* most_records) {
  *bytes = std::size_t{1} << 18;
  *buffer = static_cast<std::uint8_t*>(std::malloc(*bytes));
  *most_records = 0;  // as many as fit
}

void CUPTIAPI read_buffer(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*bytes*/,
                          std::size_t used_bytes) {
  const Owned<std::uint8_t*, free> owner(buffer);
  const std::scoped_lock lock(inbox().mutex);
  CUpti_Activity* record = nullptr;
  while (cuptiActivityGetNextRecord(buffer, used_bytes, &record) == CUPTI_SUCCESS) keep(record, inbox().records);
}

}  // namespace

void record_activity() {
  if (recording) return;
  check_cupti(cuptiActivityRegisterCallbacks(lend_buffer, read_buffer));
  for (const auto kind : recorded_kinds) check_cupti(cuptiActivityEnable(kind));
  recording = true;
}

void stop_recording_activity() {
  for (const auto kind : recorded_kinds) check_cupti(cuptiActivityDisable(kind));
  recording = false;
}

std::vector<Activity> take_activity() {
  check_cupti(cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  const std::scoped_lock lock(inbox().mutex);
  std::ranges::stable_sort(inbox().records, {}, &Activity::start_ns);
  return std::exchange(inbox().records, {});
}

std::string cupti_version() {
  std::uint32_t version = 0;
  check_cupti(cuptiGetVersion(&version));
  return std::to_string(version);
}

}  // namespace tilecast
