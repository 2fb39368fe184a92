#include <cstddef>
#include <string_view>

#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  tilecast::fuzz::TILECAST_FUZZ_TARGET(std::string_view(bytes, size));
  return 0;
}
