// The results that this process has compiled or read, shared among its threads.
#pragma once

#include "flyc/Artifact.h"
#include "flyc/Check.h"

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>

namespace flyc {

struct CachedCompile {
  Artifact artifact;
  std::vector<Finding> findings;
};

class MemoryCache {
public:
  /// When the code objects would pass `byteLimit`, all are dropped.
  MemoryCache(size_t byteLimit, std::chrono::milliseconds longestWait)
      : byteLimit(byteLimit), longestWait(longestWait) {}

  std::optional<CachedCompile> find(const std::string &key);
  /// Threads that want the same key at once share one call of `make`, but each makes its own after
  /// `longestWait`. A failure is not remembered.
  CachedCompile findOrMake(const std::string &key, const std::function<CachedCompile()> &make);
  void clear();

private:
  class Claim;

  const size_t byteLimit;
  const std::chrono::milliseconds longestWait;
  std::mutex mutex;
  std::condition_variable finished;
  std::unordered_map<std::string, CachedCompile> byKey;
  size_t bytes = 0;
  std::multiset<std::string> inProgress;
};

} // namespace flyc
