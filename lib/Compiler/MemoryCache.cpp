// The results that this process has compiled or read, shared among its threads.
#include "Compiler/MemoryCache.h"

#include "Compiler/Cache.h"

#include <condition_variable>
#include <mutex>
#include <set>
#include <unordered_map>

namespace flyc {
namespace {

/// Past this, everything is dropped: the disk gives an entry back in well under a millisecond.
constexpr size_t byteLimit = size_t(256) << 20;
/// After this, a thread stops waiting for another's result and makes its own. The other may not
/// exist at all, in the child of a fork.
constexpr std::chrono::seconds longestWait(30);

struct Results {
  std::mutex mutex;
  std::condition_variable finished;
  std::unordered_map<std::string, CachedCompile> byKey;
  size_t bytes = 0;
  std::multiset<std::string> inProgress;

  void clear() {
    byKey.clear();
    bytes = 0;
  }
};

/// Never destroyed, since other threads may still compile while the process exits.
Results &results() {
  static auto *const shared = new Results;
  return *shared;
}

/// Marks a key as being made, and lets go of the lock meanwhile.
class Claim {
public:
  Claim(const std::string &key, std::unique_lock<std::mutex> &lock)
      : position(results().inProgress.insert(key)), lock(lock) {
    lock.unlock();
  }
  Claim(const Claim &) = delete;
  Claim &operator=(const Claim &) = delete;
  ~Claim() {
    lock.lock();
    results().inProgress.erase(position);
    results().finished.notify_all();
  }

private:
  std::multiset<std::string>::iterator position;
  std::unique_lock<std::mutex> &lock;
};

} // namespace

std::optional<CachedCompile> memory_cache::find(const std::string &key) {
  Results &all = results();
  const std::lock_guard lock(all.mutex);
  const auto found = all.byKey.find(key);
  return found == all.byKey.end() ? std::nullopt : std::optional(found->second);
}

CachedCompile memory_cache::findOrMake(const std::string &key,
                                       const std::function<CachedCompile()> &make) {
  Results &all = results();
  std::unique_lock lock(all.mutex);
  all.finished.wait_for(lock, longestWait, [&] { return !all.inProgress.contains(key); });
  if (const auto found = all.byKey.find(key); found != all.byKey.end())
    return found->second;

  CachedCompile made = [&] {
    const Claim claim(key, lock);
    return make();
  }();
  if (all.bytes > byteLimit)
    all.clear();
  if (all.byKey.emplace(key, made).second)
    all.bytes += made.artifact.bytes().size();
  return made;
}

void cache::clearMemory() {
  const std::lock_guard lock(results().mutex);
  results().clear();
}

} // namespace flyc
