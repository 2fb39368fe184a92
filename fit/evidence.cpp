#include "fit/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

#include "analysis/predict.hpp"
#include "model/hardware/spec.hpp"
#include "ops/gemm/storage.hpp"
#include "ops/grouped_gemm/problem.hpp"

namespace tilecast {
namespace {

DType weights_of(const Problem& problem) {
  if (const auto* grouped = problem.get_if<GroupedGemmProblem>()) return weight_type(as_gemm(*grouped));
  const auto* gemm = problem.get_if<GemmProblem>();
  return gemm == nullptr ? problem.dtype() : weight_type(*gemm);
}

struct PublicSource {
  std::string_view key;
  std::string_view credit;
};

constexpr PublicSource aiconfigurator{"aiconfigurator",
                                      "NVIDIA, ai-dynamo/aiconfigurator at 095f58a51c4c (Apache-2.0)"};
constexpr PublicSource neusight{"NeuSight", "sitar-lab/NeuSight at 6945927d9afc (MIT)"};
constexpr PublicSource deepbench{"DeepBench", "baidu-research/DeepBench at da81ba782073 (Apache-2.0)"};

/// A table that others have measured, with what it takes to state its method as options.
struct PublicTable {
  std::string_view name;
  std::string_view gpu;
  PublicSource source = aiconfigurator;
  Cache cache = Cache::warm;
  double shortest_us = 0;          ///< shorter times are mostly the timer's, or those of a launch that is not modelled
  std::optional<DType> weights{};  ///< rows with others have scales or casts that no option states
  bool unfitted = false;
};

constexpr std::array public_tables{
    PublicTable{.name = "a100_gemm_sglang", .gpu = "a100"},
    PublicTable{.name = "a100_gemm_trtllm", .gpu = "a100"},
    PublicTable{.name = "a100_gemm_narrow",
                .gpu = "a100",
                .cache = Cache::cold,
                .shortest_us = 30,
                .weights = DType::int8,
                .unfitted = true},
    PublicTable{.name = "a100_gemm_fp32", .gpu = "a100-pcie", .source = neusight, .shortest_us = 200, .unfitted = true},
    PublicTable{.name = "l40s_gemm_sglang", .gpu = "l40s"},
    PublicTable{.name = "v100_gemm", .gpu = "v100", .source = deepbench, .shortest_us = 30, .unfitted = true},
    PublicTable{.name = "b200_gemm", .gpu = "b200", .weights = DType::bf16, .unfitted = true},
    PublicTable{.name = "a100_attention_prefill", .gpu = "a100", .shortest_us = 100},
    PublicTable{.name = "a100_attention_decode", .gpu = "a100", .shortest_us = 100},
    PublicTable{.name = "h100_attention_prefill", .gpu = "h100", .shortest_us = 100},
    PublicTable{.name = "a100_collectives", .gpu = "a100"},
    PublicTable{.name = "h100_collectives", .gpu = "h100"},
    PublicTable{.name = "b200_collectives", .gpu = "b200"},
    PublicTable{.name = "l40s_collectives", .gpu = "l40s"},
};

std::vector<Sample> stated_samples(const PublicTable& table, const std::filesystem::path& folder) {
  std::vector<Sample> samples = read_samples((folder / table.name).concat(".csv").string());
  std::erase_if(samples, [&](const Sample& sample) {
    return sample.time_us <= table.shortest_us ||
           (table.weights && table.weights != weights_of(sample.request.problem));
  });
  for (Sample& sample : samples) {
    sample.request.conditions.cache = table.cache;
    sample.held_out = sample.held_out || table.unfitted;
  }
  return samples;
}

/// A further value is as likely to fall into each of the gaps around `sorted`, so the k-th stands at k / (n + 1).
double quantile_of(const std::vector<double>& sorted, double share) {
  const auto count = static_cast<double>(sorted.size());
  const double place = std::clamp(share * (count + 1), 1.0, count) - 1;
  const auto below = static_cast<std::size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - std::floor(place));
}

}  // namespace

std::vector<KindSample> kind_samples(std::span<const Sample> samples, const Hardware& hardware) {
  std::vector<KindSample> found;
  for (const Sample& sample : samples) {
    if (!sample.time_us) continue;
    Case request = sample.request;
    request.engine = Engine::model;
    const Outcome outcome = predict(request, hardware);
    if (const auto* prediction = std::get_if<Prediction>(&outcome))
      found.push_back(
          {kind_of(request, prediction->impl, hardware), *sample.time_us / prediction->time_us, sample.held_out});
  }
  return found;
}

std::vector<KindSample> recorded_kind_samples(const std::filesystem::path& folder, std::string_view left_out) {
  std::vector<KindSample> found;
  for (const std::filesystem::path& gpu : std::filesystem::directory_iterator(folder)) {
    if (!std::filesystem::is_directory(gpu)) continue;
    const Hardware hardware = shipped_spec(gpu.filename().string()).hardware;
    for (const std::filesystem::path& table : std::filesystem::directory_iterator(gpu)) {
      if (table.extension() == ".csv" && table.stem() != left_out)
        std::ranges::move(kind_samples(read_samples(table.string()), hardware), std::back_inserter(found));
    }
  }
  return found;
}

Kinds errors_by_kind(std::span<const KindSample> samples, std::string_view source, bool unfitted) {
  struct Ratios {
    std::vector<double> all;
    std::vector<double> held_out;
  };
  std::map<CaseKind, Ratios> by_kind;
  for (const KindSample& sample : samples) {
    Ratios& ratios = by_kind[sample.kind];
    ratios.all.push_back(sample.ratio);
    if (sample.held_out) ratios.held_out.push_back(sample.ratio);
  }
  Kinds kinds;
  for (auto& [kind, ratios] : by_kind) {
    KindErrors errors{std::string(source), static_cast<int>(ratios.all.size()),
                      static_cast<int>(ratios.held_out.size()), unfitted};
    std::vector<double>& used = errors.held_out >= fewest_measurements ? ratios.held_out : ratios.all;
    std::ranges::sort(used);
    std::ranges::transform(quantile_shares, errors.ratios.begin(),
                           [&](double share) { return std::round(1000 * quantile_of(used, share)) / 1000; });
    kinds.emplace(kind, std::move(errors));
  }
  return kinds;
}

EvidenceList public_evidence(const std::filesystem::path& folder) {
  EvidenceList list;
  std::map<std::pair<std::string_view, bool>, std::vector<KindSample>> by_source;  // two tables may share a kind
  for (const PublicTable& table : public_tables) {
    list.credits[std::string(table.source.key)] = table.source.credit;
    std::ranges::move(kind_samples(stated_samples(table, folder), shipped_spec(table.gpu).hardware),
                      std::back_inserter(by_source[{table.source.key, table.unfitted}]));
  }
  for (const auto& [source, samples] : by_source)
    list.kinds.merge(errors_by_kind(samples, source.first, source.second));
  return list;
}

EvidenceList with_recordings(EvidenceList list, const Kinds& recorded) {
  list.credits[std::string(recordings_source)] = "the tables in validate/recorded";
  std::erase_if(list.kinds, [](const auto& entry) { return entry.second.source == recordings_source; });
  for (const auto& [kind, errors] : recorded) list.kinds[kind] = errors;
  return list;
}

}  // namespace tilecast
