// The results that this process has compiled or read, shared among its threads.
#include "Compiler/MemoryCache.h"

namespace flyc {

/// Marks a key as being made, and lets go of the lock meanwhile.
class MemoryCache::Claim {
public:
  Claim(MemoryCache &cache, const std::string &key)
      : cache(cache), position(cache.inProgress.insert(key)) {
    cache.mutex.unlock();
  }
  Claim(const Claim &) = delete;
  Claim &operator=(const Claim &) = delete;
  ~Claim() {
    cache.mutex.lock();
    cache.inProgress.erase(position);
    cache.finished.notify_all();
  }

private:
  MemoryCache &cache;
  std::multiset<std::string>::iterator position;
};

std::optional<CachedCompile> MemoryCache::find(const std::string &key) {
  const std::lock_guard lock(mutex);
  const auto found = byKey.find(key);
  return found == byKey.end() ? std::nullopt : std::optional(found->second);
}

CachedCompile MemoryCache::findOrMake(const std::string &key,
                                      const std::function<CachedCompile()> &make) {
  std::unique_lock lock(mutex);
  finished.wait_for(lock, longestWait, [&] { return !inProgress.contains(key); });
  if (const auto found = byKey.find(key); found != byKey.end())
    return found->second;

  CachedCompile made = [&] {
    const Claim claim(*this, key);
    return make();
  }();
  const size_t added = made.artifact.bytes().size();
  if (bytes + added > byteLimit) {
    byKey.clear();
    bytes = 0;
  }
  if (byKey.emplace(key, made).second)
    bytes += added;
  return made;
}

void MemoryCache::clear() {
  const std::lock_guard lock(mutex);
  byKey.clear();
  byKey.rehash(0);
  bytes = 0;
}

} // namespace flyc
