#pragma once

#include <optional>
#include <string>
#include <vector>

namespace tilecast {

/// The command line of `tilecast-fit`.
struct FitFlags {
  std::string hw = "h100";
  std::vector<std::string> families;
  std::vector<std::string> collectives;
  std::optional<std::string> public_folder;
  int rounds = 3;
  int restarts = 0;
  bool evidence = false;
  bool write = false;
  std::vector<std::string> tables;
};

/// Throws an InputError for an unknown or incomplete option.
FitFlags read_flags(int count, char** words);

}  // namespace tilecast
