#include "kernels/runner/requests.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "base/errors.hpp"
#include "kernels/cuda/activity.hpp"
#include "kernels/microbench/microbench.hpp"
#include "kernels/ops/cublas.hpp"
#include "kernels/runner/case_requests.hpp"

namespace tilecast {
namespace {

using nlohmann::json;

json describe_device(Testbed& testbed, const json& /*request*/) {
  const auto dotted = [](int version) {
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
  };
  int driver = 0;
  check(cudaDriverGetVersion(&driver));
  const cudaDeviceProp& device = testbed.gpu.properties();
  return {{"name", device.name},
          {"compute_capability", testbed.gpu.compute_capability()},
          {"sm_count", device.multiProcessorCount},
          {"memory_bytes", device.totalGlobalMem},
          {"l2_bytes", device.l2CacheSize},
          {"versions",
           {{"cuda_driver", dotted(driver)},
            {"cuda_runtime", dotted(CUDART_VERSION)},
            {"nvrtc", nvrtc_version()},
            {"cublas", cublas_version()},
            {"cupti", cupti_version()}}},
          {"timing_method",
           "CUPTI activity records; after 2 warm-ups, the median of batches of 7 until the noise has settled"}};
}

struct Request {
  std::string_view name;
  RequestHandler handler;
};

constexpr std::array requests{
    Request{"device", describe_device}, Request{"prepare", prepare_cases},
    Request{"check", check_case},       Request{"measure", measure_case},
    Request{"profile", profile_case},   Request{"microbenchmark", run_microbenchmark},
};

}  // namespace

RequestHandler find_handler(const std::string& name) {
  std::string known;
  for (const Request& request : requests) {
    if (request.name == name) return request.handler;
    known += (known.empty() ? "" : ", ") + std::string(request.name);
  }
  throw InputError("unknown request '" + name + "': use one of " + known);
}

}  // namespace tilecast
