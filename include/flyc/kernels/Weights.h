// Puts weights and scales into the order that the GEMM reads, byte for byte as AITER does:
//
//   Quantized w = quantizeMx(weights, f4e2m1);                   // [N, K] and [N, K/32]
//   HostArray b = shuffleWeights(w.values);
//   HostArray sb = shuffleScales(w.scales, MxLayout::Gfx950);
//
// Each function works on the last two axes. Any before them count matrices, as experts do.
#pragma once

#include "flyc/HostArray.h"

#include <string_view>

#pragma GCC visibility push(default)
namespace flyc {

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

} // namespace flyc
#pragma GCC visibility pop
