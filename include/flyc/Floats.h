// Exact conversions between host numbers and the bits of every float type:
//
//   encodeFloat(f8e4m3, 1.0625) == 0x38                      // a tie, which goes to the even 1.0
//   encodeFloat(f8e4m3, 500) == 0x7F                         // too large: NaN
//   encodeFloat(f8e4m3, 500, Overflow::Saturate) == 0x7E     // 448
//   decodeFloat(f8e4m3fnuz, 0x38) == 0.5                     // the same byte means half as much
#pragma once

#include "flyc/DType.h"

#include <cstdint>

#pragma GCC visibility push(default)
namespace flyc {

/// What becomes of an infinity, or of a number that rounds past the largest finite value.
enum class Overflow {
  /// Infinity, or NaN in a type with no infinity. f4e2m1 has neither, so it saturates.
  NonFinite,
  /// The largest finite value of the same sign.
  Saturate,
};

/// The value of the low `bitWidth(type)` bits. A double holds every one of them exactly.
double decodeFloat(DType type, uint64_t bits);

/// Rounds once, to nearest with ties to even; a float argument widens exactly. Subnormals are kept.
/// - NaN gives the type's quiet NaN, with no payload. f4e2m1 has none, and gives zero.
/// - Zeros keep their sign, except in the `fnuz` types, which have no negative zero.
/// - e8m0 has no zero and no sign. A tie goes up, and a tiny positive number gives 2^-127. Zero and
///   negative numbers give NaN, or 2^-127 when saturating.
uint64_t encodeFloat(DType type, double value, Overflow overflow = Overflow::NonFinite);

/// The value that `encodeFloat` picks.
double roundFloat(DType type, double value, Overflow overflow = Overflow::NonFinite);

double largestFinite(DType type);

/// The unit in the last place: the spacing of the type's values at the magnitude of `value`.
double ulp(DType type, double value);

} // namespace flyc
#pragma GCC visibility pop
