// Quantises weights on the host, and puts them and their scales into the order that the kernels
// read, byte for byte as AITER does:
//
//   Quantized w = quantizeMx(weights, f4e2m1);                   // [N, K] and [N, K/32]
//   HostArray b = shuffleWeights(w.values);
//   HostArray sb = shuffleScales(w.scales, MxLayout::Gfx950);
#pragma once

#include "flyc/HostArray.h"
#include "flyc/Target.h"

#include <string_view>

#pragma GCC visibility push(default)
namespace flyc {

//===--- Quantising -------------------------------------------------------------------------===//
// Along the last axis. Inputs are read as f32, and elements round to nearest even and saturate.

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

//===--- Shuffling --------------------------------------------------------------------------===//
// On the last two axes. Any before them count matrices, as experts do.

/// Gathers 16 rows by 16 bytes into each 256 bytes, so that what a lane loads is already an operand
/// of a matrix instruction. With R bytes in a row, byte b of row n moves to
///
///   (n/16)*16R + (b/16)*256 + (n%16)*16 + b%16
///
/// The shape is kept. N and R must be multiples of 16. i4 moves as if it were i8, and is then
/// packed by `packInt4`.
HostArray shuffleWeights(const HostArray &weights);
HostArray unshuffleWeights(const HostArray &shuffled);

/// From i8 in [-8, 7] to i4 of the same shape. Each eight values v0..v7 make a dword with v0..v3 in
/// the low nibbles and v4..v7 in the high ones, so that a mask and a shift unpack them.
HostArray packInt4(const HostArray &values);
HostArray unpackInt4(const HostArray &packed);

/// The two families of scaled matrix instructions want scales, and gate and up rows, in two orders.
enum class MxLayout { Gfx950, Gfx1250 };
/// An error for a target with no scaled matrix instruction.
MxLayout mxLayoutFor(std::string_view arch);

/// Takes e8m0 (or u8) scales [rows, blocks]. Rows are padded to `rowMultiple`, and blocks to C, a
/// multiple of 8 (gfx950) or 4 (gfx1250), with the scale 1. AITER's own gfx950 kernels expect 256
/// rows. Row r, block c moves to
///
///   gfx950:   (r/32)*32C + (c/8)*256 + (c%4)*64 + (r%16)*4 + (c/4%2)*2 + r/16%2
///   gfx1250:  (r/32)*32C + (c/4)*128 + (r%32)*4 + c%4
HostArray shuffleScales(const HostArray &scales, MxLayout layout, int64_t rowMultiple = 32);
/// Gives the first `rows` by `blocks` scales, and never reads the padding.
HostArray unshuffleScales(const HostArray &shuffled, MxLayout layout, int64_t rows, int64_t blocks);

/// Takes a matrix of gate rows above as many up rows, and makes them alternate: 16 at a time for
/// gfx950, singly for gfx1250. Apply it to weights and to scales, before shuffling them.
HostArray interleaveGateUp(const HostArray &matrix, MxLayout layout);
HostArray separateGateUp(const HostArray &interleaved, MxLayout layout);
/// The order that `interleaveGateUp` must give on this target, for weights of any type.
MxLayout gateUpOrder(const Target &target);

/// How a mixture's weights lie in memory. The shapes are the same in each, so a caller has to say.
enum class WeightLayout {
  /// Row-major, with all of W1's gate rows before its up rows.
  Canonical,
  /// That, after `shuffleWeights`, and block scales after `shuffleScales`.
  Shuffled,
  /// The same, but W1 and its block scales first go through `interleaveGateUp`.
  Interleaved,
};

} // namespace flyc
#pragma GCC visibility pop
