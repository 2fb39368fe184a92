#pragma once

#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "store/query.hpp"
#include "store/write.hpp"

namespace tilecast {

/// A square Triton GEMM that is predicted to take 100 us.
inline StoredCase gemm_case(Count size, Count tile_m, std::optional<double> measured_us) {
  StoredCase row{.kernel = "gemm",
                 .impl = "triton",
                 .family = "gemm.triton",
                 .problem = record_of({{"dtype", "bf16"}, {"k", size}, {"m", size}, {"n", size}}),
                 .schedule = record_of({{"tile_m", tile_m}}),
                 .prediction = record_of({{"engine", "sim"},
                                          {"time_us", 100.0},
                                          {"time_low_us", 95.0},
                                          {"time_high_us", 105.0},
                                          {"roofline_us", 50.0}})};
  if (measured_us) row.measurement = record_of({{"measured_us", *measured_us}, {"seen_spread", 0.01}});
  return row;
}

inline Count add_run(Database& database, std::vector<StoredCase> cases, const std::string& tag = "",
                     const std::string& hw = "h100") {
  const Count run = begin_run(database, {.command = "validate", .tag = tag, .tool_version = "1", .gpu = "GPU " + hw});
  const Count spec = add_spec(database, hw, "spec of " + hw);
  for (StoredCase& row : cases) row.spec_id = spec;
  add_cases(database, run, cases);
  return run;
}

inline std::string bytes_of(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

}  // namespace tilecast
