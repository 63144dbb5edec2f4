// Whether a compile uses the cache.
#pragma once

#include "Support/Files.h"
#include "flyc/Jit.h"
#include "flyc/Settings.h"

namespace flyc {

/// The caller's choice, or else the environment's.
inline CacheMode resolveCacheMode(std::optional<CacheMode> chosen) {
  if (chosen)
    return *chosen;
  const std::string word = environmentValue("FLYC_CACHE");
  if (word.empty())
    return CacheMode::On;
  constexpr CacheMode modes[] = {CacheMode::On, CacheMode::Off, CacheMode::Only};
  return modes[Settings{{"FLYC_CACHE", word}}.choice("FLYC_CACHE", {"on", "off", "only"})];
}

} // namespace flyc
