#include "model/attention/widths.hpp"

#include <algorithm>

#include "model/attention/attention.hpp"

namespace tilecast {

std::string_view default_for_other_values(const Problem& problem, const Hardware& hardware) {
  constexpr Count widest_for_libraries = 256;
  if (!hardware.shared.bulk_copy) return "triton";
  if (is_latent(problem))
    return std::ranges::count(hardware.tensor.instructions, TensorInstruction::wgmma) > 0 ? "fa3" : "triton";
  return std::max(problem.head_dim, value_width(problem)) <= widest_for_libraries ? "cudnn" : "triton";
}

}  // namespace tilecast
