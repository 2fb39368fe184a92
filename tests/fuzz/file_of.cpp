#include <string>

#include "tests/fuzz/targets.hpp"
#include "tests/support/scratch.hpp"

std::string tilecast::fuzz::file_of(std::string_view bytes) {
  static const Scratch folder;
  std::filesystem::remove(folder.folder() / "input");  // some file systems wait for the disk when a file is cut short
  return folder.write("input", std::string(bytes));
}
