#include "kernels/core/disk_cache.hpp"

#include <atomic>
#include <thread>
#include <vector>

#include "tests/support/catch.hpp"
#include "tests/support/shell.hpp"

namespace tilecast {
namespace {

namespace fs = std::filesystem;

fs::path only_file(const fs::path& folder) {
  const std::vector<fs::path> files(fs::directory_iterator(folder), {});
  REQUIRE(files.size() == 1);
  return files.front();
}

TEST_CASE("a stored value comes back whole, under its own key only") {
  const Scratch scratch;
  const std::string value("a\0b\n", 4);
  DiskCache(scratch.folder() / "new/folder").store("key", value);
  const DiskCache later(scratch.folder() / "new/folder");
  CHECK(later.find("key") == value);
  CHECK_FALSE(later.find("ke"));
}

TEST_CASE("an entry cut short or changed at any byte is a miss") {
  const Scratch scratch;
  const DiskCache cache(scratch.folder());
  cache.store("key", "value");
  const fs::path file = only_file(scratch.folder());
  const std::string whole = file_contents(file);
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= 1;
    for (const std::string& damaged : {whole.substr(0, at), changed}) {
      scratch.write(file.filename(), damaged);
      CHECK_FALSE(cache.find("key"));
    }
  }
  cache.store("key", "value");
  CHECK(cache.find("key") == "value");
}

TEST_CASE("a cache with nowhere to write keeps nothing and does not fail") {
  const Scratch scratch;
  for (const fs::path& folder : {fs::path(), fs::path(scratch.write("file", "")) / "below"}) {
    const DiskCache cache(folder);
    cache.store("key", "value");
    CHECK_FALSE(cache.find("key"));
  }
}

TEST_CASE("readers always find an entry whole while others rewrite it") {
  const Scratch scratch;
  const DiskCache cache(scratch.folder());
  const std::string value(100000, 'x');
  std::atomic<int> misses = 0;
  std::vector<std::jthread> users(4);
  for (std::jthread& user : users) {
    user = std::jthread([&] {
      for (int i = 0; i < 20; ++i) {
        cache.store("key", value);
        if (cache.find("key") != value) ++misses;
      }
    });
  }
  users.clear();
  CHECK(misses == 0);
  only_file(scratch.folder());
}

}  // namespace
}  // namespace tilecast
