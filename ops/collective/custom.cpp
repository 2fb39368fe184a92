#include "ops/collective/custom.hpp"

#include <fmt/core.h>

#include "ops/options/options.hpp"

namespace tilecast {
namespace {

constexpr Count most_peers = 8;

/// The rule of vLLM's and SGLang's custom_all_reduce.
Algorithm algorithm_for(const CollectiveProblem& problem) {
  const Count longest_shot = problem.gpus <= 4 ? 512 * 1024 : 256 * 1024;
  return problem.gpus == 2 || problem.bytes < longest_shot ? Algorithm::one_shot : Algorithm::two_shot;
}

std::optional<std::string> custom_obstacle(const Fabric& fabric, const Schedule& pinned) {
  if (fabric.nodes > 1) return "it reads its peers' memory, so they must share a node";
  if (fabric.gpus % 2 != 0 || fabric.gpus > most_peers) return "it has kernels for 2, 4, 6 and 8 GPUs";
  if (fabric.local.staged_flows > 0 || (fabric.gpus > 2 && fabric.local.name != "nvlink"))
    return "it needs NVLink between all the GPUs, or two that are peers over PCIe";
  if (pinned.algorithm && !is_custom(*pinned.algorithm)) return "its algorithms are one_shot and two_shot";
  if (pinned.protocol && pinned.protocol != Protocol::simple) return "its barriers make the protocol simple";
  return std::nullopt;
}

}  // namespace

// In one shot each GPU reads all of every peer's buffer. In two, it sums one piece and then collects the others' sums.
std::variant<NcclTransfer, Refusal> custom_transfer(const Fabric& fabric, const Case& request, const Hardware& hardware,
                                                    const NcclConstants& constants) {
  if (const auto why = custom_obstacle(fabric, request.schedule))
    return unsupported(fmt::format("custom cannot run this case: {}; use --impl nccl", *why));
  const auto& problem = request.problem.as<CollectiveProblem>();
  const Algorithm algorithm = request.schedule.algorithm.value_or(algorithm_for(problem));
  const bool once = algorithm == Algorithm::one_shot;
  const TransferCosts& costs = once ? constants.one_shot : constants.two_shot;
  const double peers = fabric.gpus - 1.0;
  const Leg leg{fabric.local, once ? peers * problem.bytes : bus_bytes(problem), peers};
  return NcclTransfer{.schedule = {.algorithm = algorithm, .protocol = Protocol::simple},
                      .route = {leg, {fabric.network}},
                      .costs = costs,
                      .startup_us = hardware.launch.floor_us,
                      .latency_us = (costs.setup_hops + costs.hop_cost * peers) * leg.link.latency_us,
                      .transfer_us = leg.transfer_us() / costs.payload};
}

std::vector<Schedule> custom_schedules() {
  return {{.algorithm = Algorithm::one_shot, .protocol = Protocol::simple},
          {.algorithm = Algorithm::two_shot, .protocol = Protocol::simple}};
}

}  // namespace tilecast
