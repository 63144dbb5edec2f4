// Quantises a tile to an MX format where it lies, in any distribution:
//
//   MxTile q = quantizeMxTile(h, f4e2m1);
//   store(values.tile({64, 128}, {m, n}), q.values);
//   store(shuffledScales(k.target(), scales).tile({64, 4}, {m, n}), q.scales);
#pragma once

#include "flyc/Builder.h"
#include "flyc/kernels/Weights.h"

namespace flyc {

struct MxTile {
  /// In the distribution of the source.
  Value values;
  /// An e8m0 for each 32 columns, held by every thread that holds some of them.
  Value scales;
};

/// Takes an f32 matrix whose columns are a multiple of 32, and gives the bits that `quantizeMx`
/// would. Where a block spans waves it uses shared memory, so every wave must reach it.
MxTile quantizeMxTile(const Value &tile, DType type, const MxOptions &options = {});

} // namespace flyc
