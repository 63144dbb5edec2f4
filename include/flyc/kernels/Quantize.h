// Quantises on the host, along the last axis:
//
//   HostArray x = HostArray::fromValues(f32, {1, 3}, {12, -2.5, 1.5});
//   Quantized q = quantizeMx(x, f4e2m1);   // values {6, -1, 1} and the scale 2
//   HostArray y = dequantize(q);           // {12, -2, 2}
//
// Inputs are read as f32, and elements round to nearest even and saturate.
#pragma once

#include "flyc/HostArray.h"

#pragma GCC visibility push(default)
namespace flyc {

/// The number of consecutive elements that share an MX scale.
inline constexpr int64_t mxBlockSize = 32;

/// For values [..., K], the scales are either f32 [...], one a row, or e8m0 [..., ceil(K / 32)].
struct Quantized {
  HostArray values;
  HostArray scales;
};

/// To i4, i8 or a float of 8 bits or fewer, in f32 arithmetic: s = max|row| / qmax, or 1 where that
/// is zero, and q = x / s. qmax is the type's largest value, and integers stay within +-qmax.
/// A row with a NaN or an infinity gets that for its scale, so none of it dequantises to a number.
Quantized quantizeRows(const HostArray &x, DType type);

/// How a block's largest magnitude, amax, picks its scale. P is the largest power of two that the
/// element type holds: 4 for f4e2m1, 256 for f8e4m3.
enum class ScaleRule {
  /// amax / qmax, rounded up to a power of two, so that no element is clipped. AITER's default.
  RoundUp,
  /// amax / P, rounded to a power of two; a significand of 1.5 or more goes up.
  Nearest,
  /// amax, rounded to the element type's precision, then as `Floor`. Quark's rule.
  Even,
  /// amax / P, rounded down to a power of two. The OCP specification's rule.
  Floor,
  /// amax / P, rounded up to a power of two.
  Ceil,
};

struct MxOptions {
  ScaleRule rule = ScaleRule::RoundUp;
  /// amax is first raised to this.
  float leastAmax = 0;
};

/// To a float of 8 bits or fewer, with a scale for each 32 elements; a row's last block may be
/// short. A block with a NaN or an infinity gets the NaN scale, and NaN elements (f4e2m1: zeros).
Quantized quantizeMx(const HostArray &x, DType type, const MxOptions &options = {});

/// Each value times its scale, rounded once to `type`.
HostArray dequantize(const Quantized &quantized, DType type = f32);

} // namespace flyc
#pragma GCC visibility pop
