#include "ops/collective/host.hpp"

#include <algorithm>

namespace tilecast {

double staged_flows(const HostGroup& group, const HostSpec& host) {
  const auto peers =
      std::max<Count>({host.switch_gpus, group.bridged_gpus, host.pair_peers && group.gpus == 2 ? 2 : 1});
  const Count islands = std::max(ceil_div(group.gpus, peers), group.sockets);
  if (islands == 1) return 0;
  if (!group.all_to_all) return islands;  // a ring leaves each island once
  const double strangers = group.gpus - 1.0 * group.gpus / islands;
  return group.gpus * strangers / (group.gpus - 1);
}

double staging_gb_s(const HostGroup& group, const HostSpec& host) {
  return group.sockets > 1 ? std::min(host.staging_gb_s, host.cross_socket_gb_s) : host.staging_gb_s;
}

HostSpec slowest_host(HostSpec usual) {
  constexpr double share =
      0.4;  // hand-set: 8 GB/s in all where 20 is usual, as in the slow reports of docs/collectives.md
  usual.switch_gpus = 1;
  usual.pair_peers = false;
  usual.staging_gb_s *= share;
  usual.cross_socket_gb_s *= share;
  return usual;
}

}  // namespace tilecast
