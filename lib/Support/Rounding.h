// Rounding up, for sizes that are not negative.
#pragma once

#include <concepts>

namespace flyc {

constexpr auto divideUp(std::integral auto value, std::integral auto divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

constexpr auto roundUp(std::integral auto value, std::integral auto multiple) {
  return divideUp(value, multiple) * multiple;
}

} // namespace flyc
