// The folder in which `compile` keeps its results. Exported for `flyc cache`; not public API.
#pragma once

#include "flyc/Artifact.h"

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace flyc {

struct CacheEntry {
  std::string key;
  /// What it holds, such as "gemm for gfx950". Empty if the entry is damaged.
  std::string label;
  uint64_t bytes = 0;
  std::chrono::system_clock::time_point lastUsed;
};

struct CacheUsage {
  uint64_t entries = 0;
  uint64_t bytes = 0;
};

namespace cache {

/// FLYC_CACHE_DIR, or else flyc/ in the user's cache folder. Empty if the user has none.
std::string directory();
/// FLYC_CACHE_SIZE in bytes; 1 GiB by default.
uint64_t sizeLimit();
/// "1048576", "500M", "1.5GiB": the units are powers of 1024.
uint64_t parseSize(const std::string &text);

CacheUsage usage();
/// Reads and verifies every entry. The most recently used comes first.
std::vector<CacheEntry> list();
/// The artifact under a key that `cacheKey` gave, from memory or disk.
std::optional<Artifact> find(const std::string &key);

/// Removes the least recently used entries until at most `bytes` remain, and returns what went.
/// Other files in the folder are left alone, and loaded code stays valid.
CacheUsage trim(uint64_t bytes);
/// Forgets the results that this process holds in memory.
void clearMemory();

} // namespace cache
} // namespace flyc
#pragma GCC visibility pop
