#include "analysis/evidence/list.hpp"

#include <utility>

#include "base/embedded.hpp"
#include "base/input/json.hpp"

namespace tilecast {

std::span<const EmbeddedFile> evidence_files();

namespace {

constexpr std::array<std::pair<const char*, std::string CaseKind::*>, 6> kind_words{{{"kernel", &CaseKind::kernel},
                                                                                     {"impl", &CaseKind::impl},
                                                                                     {"type", &CaseKind::type},
                                                                                     {"mask", &CaseKind::mask},
                                                                                     {"fabric", &CaseKind::fabric},
                                                                                     {"form", &CaseKind::form}}};

}  // namespace

const EvidenceList& EvidenceList::shipped() {
  static const EvidenceList list = read(evidence_files().front().text);
  return list;
}

EvidenceList EvidenceList::read(std::string_view text) {
  const auto document = parse_own_json<nlohmann::ordered_json>(text);
  EvidenceList list;
  document.at("credits").get_to(list.credits);
  for (const auto& line : document.at("kinds")) {
    CaseKind kind{.architecture = line.at("sm")};
    for (const auto& [key, member] : kind_words) kind.*member = line.value(key, "");
    KindErrors& errors = list.kinds[std::move(kind)];
    errors = {line.at("source"), line.at("cases"), line.at("held_out"), line.value("unfitted", false)};
    line.at("ratios").get_to(errors.ratios);
  }
  return list;
}

std::string EvidenceList::text() const {
  std::string lines;
  for (const auto& [kind, errors] : kinds) {
    nlohmann::ordered_json line;
    for (const auto& [key, member] : kind_words) {
      if (!(kind.*member).empty()) line[key] = kind.*member;
    }
    line["sm"] = kind.architecture;
    line["source"] = errors.source;
    line["cases"] = errors.cases;
    line["held_out"] = errors.held_out;
    if (errors.unfitted) line["unfitted"] = true;
    line["ratios"] = errors.ratios;
    lines += (lines.empty() ? "\n" : ",\n") + dump_json(line);
  }
  return "{\n\"origin\": \"written by tilecast-fit --evidence; see docs/accuracy.md\",\n\"credits\": " +
         dump_json(nlohmann::ordered_json(credits), 2) + ",\n\"kinds\": [" + lines + "\n]\n}\n";
}

}  // namespace tilecast
