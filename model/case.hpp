#pragma once

#include <optional>
#include <string>

#include "model/dtype.hpp"
#include "model/units.hpp"

namespace tilecast {

enum class Kernel { gemm, flash_attn };

/// A letter each for A and B of a row-major product: `n` stored as written, `t` transposed.
enum class Layout { nn, nt, tn, tt };

/// What is computed. Each kernel reads the members that the option table gives it.
struct Problem {
  Kernel kernel = Kernel::gemm;
  DType dtype = DType::bf16;
  std::optional<DType> out_dtype;  ///< `facts(dtype).product` if left out
  std::optional<DType> kv_dtype;   ///< `dtype` if left out
  Count batch = 1;

  Count m = 1;
  Count n = 1;
  Count k = 1;
  Layout layout = Layout::nt;

  Count heads = 1;
  Count kv_heads = 1;
  Count seq_q = 1;
  Count seq_kv = 1;
  Count head_dim = 1;
  bool causal = false;
  Count window = 0;  ///< a query sees this many of its latest keys; 0 for all of them
};

/// Blocks that are placed together and share their loads.
struct Cluster {
  int m = 1;
  int n = 1;

  constexpr int blocks() const { return m * n; }
  bool operator==(const Cluster&) const = default;
};

/// How it is computed. In a request, the implementation chooses whatever is left out. In an answer, whatever is left
/// out has no meaning for that implementation.
struct Schedule {
  std::optional<int> tile_m;
  std::optional<int> tile_n;
  std::optional<int> tile_k;
  std::optional<int> stages;
  std::optional<int> warps;
  std::optional<int> group_m;
  std::optional<Cluster> cluster;
  std::optional<int> splits;
  std::optional<int> registers;
  std::optional<bool> persistent;
  std::optional<bool> specialize;
  std::optional<bool> swizzle;

  bool operator==(const Schedule&) const = default;
};

enum class Cache { cold, warm };
enum class Load { burst, sustained };

struct Conditions {
  Cache cache = Cache::cold;
  Load load = Load::burst;
  std::optional<double> clock_mhz;  ///< a locked SM clock
  bool fuse = true;
};

enum class Engine { sim, model };

/// One question, for any GPU.
struct Case {
  Problem problem;
  std::string impl;  ///< empty for the kernel's default on the GPU
  Schedule schedule;
  Conditions conditions;
  Engine engine = Engine::sim;
};

}  // namespace tilecast
