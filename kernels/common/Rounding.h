// Rounding up on the host, for sizes that are not negative.
#pragma once

#include <cstdint>

namespace flyc {

inline int64_t divideUp(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

inline int64_t roundUp(int64_t value, int64_t multiple) {
  return divideUp(value, multiple) * multiple;
}

} // namespace flyc
