// Arithmetic on sizes and strides that fails rather than wraps.
#pragma once

#include "Support/Fail.h"

#include <cstdint>

namespace flyc {

/// Sizes, strides and offsets stay below this, so a leaf's size * stride never overflows.
inline constexpr int64_t layoutLimit = int64_t{1} << 62;

/// The most coordinates that an operation visits when the strides alone do not settle its answer.
inline constexpr int64_t enumerationLimit = int64_t{1} << 22;

inline int64_t checkedProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product >= layoutLimit)
    fail("layout overflow: {} * {} is not below 2^62", a, b);
  return product;
}

} // namespace flyc
