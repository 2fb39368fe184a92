// The operations of an epilogue that are launches of their own.
#include "kernels/ops/epilogue.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/device/conv_arguments.cuh"
#include "kernels/ops/chain.hpp"
#include "kernels/ops/elementwise.hpp"
#include "ops/conv/geometry.hpp"

namespace tilecast {
namespace {

int pool_access_bytes(const ResultShape& pixels) {
  return gemm_copy_bytes({.dtype = pixels.type, .k = pixels.columns});
}

Program pool_program(const ResultShape& pixels) {
  return {"conv_pool.cu",
          {{"TYPE", static_cast<int>(pixels.type)},
           {"ACCESS_BYTES", pool_access_bytes(pixels)},
           {"THREADS", pool_threads}}};
}

Call pool_call(Gpu& gpu, const LaunchesApart& asked, const void* in, void* out) {
  const ResultShape& all = asked.fused;
  const ResultShape& kept = asked.whole;
  const int access_bytes = pool_access_bytes(asked.whole);
  const Count pixel = kept.columns * whole_bytes(asked.whole.type) / access_bytes;
  const Count accesses = kept.rows / pool_window * pixel;
  refuse_if(accesses < max_dimension ? "" : "the pooled output is too large for the pooling kernel");
  const DeviceKernel pool = gpu.kernel(pool_program(asked.whole), "conv_pool");
  const LaunchShape shape{ceil_div(accesses * access_bytes, Count{pool_threads} * chunk_bytes), pool_threads};
  return [=] {
    pool.launch(shape, in, out, static_cast<unsigned>(all.height), static_cast<unsigned>(all.width),
                Divisor::of(kept.height / pool_side), Divisor::of(kept.width / pool_side), Divisor::of(pixel),
                static_cast<unsigned>(accesses));
  };
}

}  // namespace

Chain read_epilogue_chain(const CaseFields& fields, Kernel kernel, DType out) {
  Chain chain = read_chain(fields, "epilogue");
  refuse_if(epilogue_objection(kernel, chain));
  refuse_if(count_inputs(chain, SecondInput::array) == 0 && columns_for_a_result(chain) == 1
                ? ""
                : "add and swiglu are measured only after cublas and triton");
  const bool has_kernels = out == DType::fp16 || out == DType::bf16 || out == DType::fp32;
  refuse_if(chain.empty() || has_kernels ? "" : "an epilogue is measured only on fp16, bf16 or fp32 results");
  return chain;
}

std::vector<Program> with_programs_apart(const LaunchesApart& asked, std::vector<Program> programs) {
  for (const Op op : asked.apart) {
    programs.push_back(op == Op::maxpool ? pool_program(asked.whole) : elementwise_program(asked.whole.type, {op}));
  }
  return programs;
}

Call with_launches_apart(Testbed& testbed, const LaunchesApart& asked, GemmArguments arguments,
                         const std::function<Call(const GemmArguments&)>& product) {
  if (asked.apart.empty()) return product(arguments);
  const DType type = asked.whole.type;
  const Count columns = asked.whole.columns;
  Count count = columns * asked.fused.rows;
  const std::array between{testbed.memory.poisoned(type, count),
                           asked.apart.size() > 1 ? testbed.memory.poisoned(type, count) : nullptr};

  void* const out = std::exchange(arguments.c, between[0]);
  std::vector<Call> calls{product(arguments)};
  for (std::size_t step = 0; step < asked.apart.size(); ++step) {
    const void* from = between[step % 2];
    void* to = step + 1 == asked.apart.size() ? out : between[(step + 1) % 2];
    if (asked.apart[step] == Op::maxpool) {
      calls.push_back(pool_call(testbed.gpu, asked, from, to));
      count = columns * asked.whole.rows / pool_window;
    } else {
      calls.push_back(elementwise_call(
          testbed.gpu, type, {asked.apart[step]},
          {.in = from, .out = to, .bias = arguments.bias, .count = count, .row = static_cast<int>(columns)}));
    }
  }
  return [calls] { std::ranges::for_each(calls, &Call::operator()); };
}

}  // namespace tilecast
