#include "kernels/core/disk_cache.hpp"

#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace tilecast {
namespace {

namespace fs = std::filesystem;

/// 64-bit FNV-1a. An entry holds its whole key, so a collision is only a miss.
std::string digest(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return std::to_string(hash);
}

std::string entry_text(std::string_view key, std::string_view value) {
  return digest(value) + "\n" + std::string(key) + std::string(value);
}

}  // namespace

std::optional<std::string> DiskCache::find(std::string_view key) const {
  if (folder_.empty()) return std::nullopt;
  std::ostringstream content;
  content << std::ifstream(folder_ / digest(key), std::ios::binary).rdbuf();
  const std::string text = std::move(content).str();
  const std::size_t line_end = text.find('\n');
  if (line_end == std::string::npos || text.size() - line_end - 1 < key.size()) return std::nullopt;
  std::string value = text.substr(line_end + 1 + key.size());
  if (text != entry_text(key, value)) return std::nullopt;
  return value;
}

void DiskCache::store(std::string_view key, std::string_view value) const {
  if (folder_.empty()) return;
  std::error_code error;
  if (fs::create_directories(folder_, error)) fs::permissions(folder_, fs::perms::owner_all, error);

  // Readers see a whole entry or none: it is written under a name of its own, then renamed.
  std::string draft = (folder_ / "draft-XXXXXX").string();
  const int descriptor = mkstemp(draft.data());
  if (descriptor < 0) return;
  const std::string text = entry_text(key, value);
  const bool whole = write(descriptor, text.data(), text.size()) == std::ssize(text);
  if (close(descriptor) == 0 && whole) fs::rename(draft, folder_ / digest(key), error);
  fs::remove(draft, error);
}

fs::path kernel_cache_folder() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  if (auto chosen = variable("TILECAST_KERNEL_CACHE"); !chosen.empty()) return chosen;
  if (const auto cache = variable("XDG_CACHE_HOME"); !cache.empty()) return cache / "tilecast/kernels";
  if (const auto home = variable("HOME"); !home.empty()) return home / ".cache/tilecast/kernels";
  return {};
}

}  // namespace tilecast
