// The sizes that gating, sorting and both paths accept.
#pragma once

#include "flyc/Error.h"

#include <algorithm>
#include <string>

namespace flyc {

/// A sorted id is (slot << tokenBits) | token, and padding has slot `topk` and token M.
inline constexpr int tokenBits = 24;
inline constexpr int mostRoutesPerToken = 127;
inline constexpr int mostExperts = 8192;

/// Keeps the number of sorted rows well inside an i32.
inline int64_t mostTokens(int topk) { return std::min((1 << tokenBits) - 1, (1 << 30) / topk); }

inline void checkWithin(const std::string &name, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most)
    throw Error(name + " must be from " + std::to_string(least) + " to " + std::to_string(most) +
                ", not " + std::to_string(value));
}

inline void checkRouting(int experts, int topk) {
  checkWithin("E", experts, 1, mostExperts);
  checkWithin("topk", topk, 1, std::min(experts, mostRoutesPerToken));
}

} // namespace flyc
