// The sizes that the host and the kernels of gfx1250 must agree on.
#pragma once

#include "common/Rounding.h"
#include "flyc/kernels/MegaMoe.h"

#include <algorithm>

namespace flyc::mega_moe::gfx1250 {

inline constexpr int lanes = 32;
inline constexpr int tallestTile = 128;
inline constexpr int mostSortChunks = 64;

/// A rank receives each token of each rank at most once.
inline int receiveSlots(const MegaMoeConfig &p) { return p.ranks * p.maxTokens; }

/// The rows of the GEMMs, if every route comes here and each expert needs the most padding.
inline int rowCapacity(const MegaMoeConfig &p) {
  const int tiles = divideUp(receiveSlots(p) * p.topk, tallestTile) + p.localExperts();
  return tiles * tallestTile;
}

/// The most rows that one workgroup of the `tdm` dispatch sends.
inline int mostSendsPerBlock(const MegaMoeConfig &p) {
  return divideUp(p.maxTokens, p.dispatchBlocks) * std::min(p.topk, p.ranks);
}

} // namespace flyc::mega_moe::gfx1250
