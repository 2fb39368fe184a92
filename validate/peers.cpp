#include "validate/peers.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <utility>

#include "validate/stored_case.hpp"

namespace tilecast {
namespace {

double rounded_share(double share) { return std::round(share * 1000) / 1000; }

std::optional<double> measured(const StoredCase& row, std::string_view field) {
  return row.measurement ? number_in(*row.measurement, field) : std::nullopt;
}

std::string label_of(const StoredCase& row) { return cell_text(row.given["label"]); }

}  // namespace

std::vector<const StoredCase*> compare_with_peers(std::span<StoredCase> cases) {
  std::map<std::string, std::pair<double, std::string>> fastest;  // time and implementation, by the label that it meets
  for (const StoredCase& row : cases) {
    const std::string label = label_of(row);
    const auto time_us = measured(row, "measured_us");
    if (!time_us || !label.starts_with(peer_prefix)) continue;
    const std::pair peer{*time_us, row.impl};
    auto& best = fastest.try_emplace(label.substr(peer_prefix.size()), peer).first->second;
    best = std::min(best, peer);
  }
  std::vector<const StoredCase*> compared;
  for (StoredCase& row : cases) {
    const auto peer = fastest.find(label_of(row));
    const auto time_us = measured(row, "measured_us");
    if (peer == fastest.end() || time_us.value_or(0) <= 0) continue;
    row.measurement->set("peer", peer->second.second);
    row.measurement->set("share_of_peer", rounded_share(peer->second.first / *time_us));
    compared.push_back(&row);
  }
  return compared;
}

std::vector<Record> peer_table(std::span<const StoredCase> cases) {
  std::map<std::string, std::vector<const StoredCase*>> groups;
  for (const StoredCase& row : cases) {
    const std::string label = label_of(row);
    if (measured(row, "share_of_peer")) groups[label.substr(0, label.find(group_separator))].push_back(&row);
  }
  std::vector<Record> table;
  for (const auto& [group, rows] : groups) {
    double logarithms = 0;
    for (const StoredCase* row : rows) {
      const Record& measurement = *row->measurement;
      table.push_back(record_of({{"label", label_of(*row)},
                                 {"impl", row->impl},
                                 {"measured_us", measurement["measured_us"]},
                                 {"peer", measurement["peer"]},
                                 {"share_of_peer", measurement["share_of_peer"]}}));
      logarithms += std::log(*measured(*row, "share_of_peer"));
    }
    if (rows.size() == 1) continue;
    Record& mean = table.emplace_back();
    for (const std::string_view column : {"label", "impl", "measured_us", "peer"}) mean.set(column, {});
    mean.set("label", std::string(group).append(group_separator).append("geometric mean"));
    mean.set("share_of_peer", rounded_share(std::exp(logarithms / static_cast<double>(rows.size()))));
  }
  return table;
}

}  // namespace tilecast
