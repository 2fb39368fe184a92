#include "fit/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <map>

#include "analysis/evidence/range.hpp"
#include "analysis/predict.hpp"
#include "fit/public_tables.hpp"
#include "model/hardware/spec.hpp"

namespace tilecast {
namespace {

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
      const bool has_launches = table.extension() == ".jsonl";
      if (table.stem() == left_out || (table.extension() != ".csv" && !has_launches)) continue;
      const std::vector<Sample> samples = (has_launches ? read_launch_samples : read_samples)(table.string());
      std::ranges::move(kind_samples(samples, hardware), std::back_inserter(found));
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
    const auto ratio_at = [&](double share) { return std::round(1000 * quantile_of(used, share)) / 1000; };
    std::ranges::transform(quantile_shares, errors.ratios.begin(), ratio_at);
    // A missing mechanism gives errors a heavy tail, so the range goes twice as far into it.
    if (errors.ratios.front() < 1 / widest_checked_factor)
      errors.ratios.front() = ratio_at(quantile_shares.front() / 2);
    if (errors.ratios.back() > widest_checked_factor) errors.ratios.back() = ratio_at((1 + quantile_shares.back()) / 2);
    kinds.emplace(kind, std::move(errors));
  }
  return kinds;
}

EvidenceList public_evidence(const std::filesystem::path& folder) {
  EvidenceList list;
  std::map<std::pair<std::string_view, bool>, std::vector<KindSample>> by_source;  // two tables may share a kind
  for (const PublicTable& table : public_tables()) {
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
