#include "kernels/ops/attention.hpp"
#include "kernels/ops/gemm.hpp"

namespace tilecast {
namespace {

UnfusedAttention read_parts(const Problem& problem, const CaseFields& fields) {
  const GemmTiling tiling = read_gemm_tiling(fields, default_unfused_tiling);
  refuse_if(unfused_objection(problem, tiling));
  return unfused_attention(problem, tiling);
}

Program softmax_program(DType type) { return {"attention_softmax.cu", {{"TYPE", static_cast<int>(type)}}}; }

std::vector<Program> programs(const CaseFields& fields) {
  const Problem problem = read_attention_problem(fields);
  const UnfusedAttention parts = read_parts(problem, fields);
  return {
      gemm_program(OwnGemm::mma, parts.scores, parts.scores_tiling, parts.score_pitch), softmax_program(problem.dtype),
      gemm_program(OwnGemm::mma, parts.output, parts.output_tiling, problem.head_dim), attention_reference_program()};
}

Workload make(Testbed& testbed, const CaseFields& fields) {
  const Problem problem = read_attention_problem(fields);
  const UnfusedAttention parts = read_parts(problem, fields);
  const AttentionData data = make_attention_data(testbed, problem);
  const AttentionArguments& attention = data.arguments;
  void* scores = testbed.memory.poisoned(problem.dtype, parts.rows * parts.score_pitch);
  const auto pitch = static_cast<int>(parts.score_pitch);

  GemmArguments first = gemm_arguments(parts.scores, parts.scores_tiling);
  first.a = attention.q;
  first.b = attention.k;
  first.c = scores;
  first.c_pitch = pitch;
  GemmArguments second = gemm_arguments(parts.output, parts.output_tiling);
  second.a = scores;
  second.b = attention.v;
  second.c = attention.out;
  second.k = attention.mask.seq_kv;  // V has no padding; the weights that face none of it are zero

  const Call score = gemm_call(testbed.gpu, OwnGemm::mma, parts.scores, parts.scores_tiling, first);
  const DeviceKernel softmax = testbed.gpu.kernel(softmax_program(problem.dtype), "attention_softmax");
  const Call gather = gemm_call(testbed.gpu, OwnGemm::mma, parts.output, parts.output_tiling, second);
  const auto call = [=] {
    score();
    softmax.launch({parts.rows, parts.softmax_threads}, scores, pitch, attention.mask, attention.scale_log2);
    gather();
  };
  return {call, data.verify};
}

}  // namespace

extern const WorkloadMaker unfused_attention_maker{programs, make};

}  // namespace tilecast
