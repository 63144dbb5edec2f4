// One workgroup's tile of A * W^T, for every type and target. A passes through shared memory, since
// the waves share it. W goes straight to registers: shuffled, it is already in operand order.
#pragma once

#include "flyc/Builder.h"
#include "flyc/kernels/Gemm.h"

namespace flyc {

/// How a workgroup multiplies its tile. The fields mean what GemmConfig's do.
struct GemmTiling {
  int tileM = 0;
  int tileN = 0;
  int tileK = 0;
  int wavesM = 0;
  int wavesN = 0;
  int stages = 0;
  CopyPath copy = CopyPath::Automatic;
};

/// One side of the product. A workgroup takes the rows of tile number `rowTile`.
struct Factor {
  View values;
  /// For MX types.
  std::optional<View> scales;
  Value rowTile;
  /// Whether int4 weights are in the order of `packInt4`.
  bool isPacked = false;
  /// For A: the rows of `values` to take in place of that tile's. Scales are still the tile's.
  std::optional<Value> rowList;
  /// For W.
  Access access;
  /// For A: a step's rows are read and multiplied in so many parts. The registers then hold two
  /// parts, and not two whole steps.
  int bands = 1;
  /// For W: whether `values` is cut from `shuffledWeights`.
  bool isShuffled = false;
};

/// The product over K tiles `begin` up to `end`, rounded up to a multiple of `tiling.stages`.
/// Integers sum in i32, and all else in f32.
Value multiplyTiles(Kernel &k, const GemmTiling &tiling, const Factor &a, const Factor &w,
                    const Value &begin, const Value &end);
/// The products of A with several W, which share its loads and `tiling.tileN` equally.
std::vector<Value> multiplyTiles(Kernel &k, const GemmTiling &tiling, const Factor &a,
                                 const std::vector<Factor> &w, const Value &begin,
                                 const Value &end);

/// Weights and scales as `shuffleWeights` and `shuffleScales` leave them.
View shuffledWeights(const View &weights);
View shuffledScales(const Target &target, const View &scales);

} // namespace flyc
