// tilecast-runner: measures cases on a GPU. The protocol is in docs/runners.md.
#include <iostream>
#include <nlohmann/json.hpp>
#include <optional>

#include "kernels/core/serve.hpp"
#include "kernels/runner/requests.hpp"

int main(int argc, char** /*argv*/) {
  using namespace tilecast;
  if (argc > 1) {
    std::cerr << "tilecast-runner takes no arguments. `tilecast validate` starts it and sends it JSON requests, one a "
                 "line, such as {\"request\": \"device\"}.\n";
    return 2;
  }
  std::optional<Testbed> testbed;  // opened by the first request, so that a missing GPU is an error reply
  const auto answer = [&](const nlohmann::json& request) {
    const RequestHandler handler = find_handler(request.at("request").get<std::string>());
    if (!testbed) testbed.emplace();
    try {
      return handler(*testbed, request);
    } catch (const OutOfDeviceMemory&) {
      testbed->memory.release();  // pools that earlier cases grew may be all that is in the way
      return handler(*testbed, request);
    }
  };
  // A fault inside a kernel spoils the CUDA context for good. Only a new process gets a new one.
  const auto can_go_on = [&] { return !testbed || cudaDeviceSynchronize() == cudaSuccess; };
  return serve(std::cin, std::cout, answer, can_go_on);
}
