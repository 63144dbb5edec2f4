// The results that this process has compiled or read, shared among its threads.
#pragma once

#include "flyc/Artifact.h"
#include "flyc/Check.h"

#include <functional>
#include <optional>

namespace flyc {

struct CachedCompile {
  Artifact artifact;
  std::vector<Finding> findings;
};

namespace memory_cache {

std::optional<CachedCompile> find(const std::string &key);

/// Threads that want the same key at once share one call of `make`. A failure is not remembered.
CachedCompile findOrMake(const std::string &key, const std::function<CachedCompile()> &make);

} // namespace memory_cache
} // namespace flyc
