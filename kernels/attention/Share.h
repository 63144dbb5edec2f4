// One workgroup's share of attention, whatever the layout of the tensors: a tile of one head's
// queries, against the keys of their sequence. The pipelines see nothing else.
#pragma once

#include "attention/Tiles.h"

namespace flyc::flash {

struct Share {
  /// [tile_q, D] each, and [1, tile_q].
  View q, o;
  std::optional<View> lse;
  /// Tile t of K and of V: [tile_keys, D]. Past `keys` they read as zero.
  std::function<View(const Operand &t)> keyTile, valueTile;

  /// How many of the rows are queries, and how many keys the last of them sees.
  Value queries, keys;
  /// If causal, the last key that row 0 sees. It may be negative.
  std::optional<Value> diagonal;
  /// What q.k is multiplied by, and the output.
  Value scoreScale, outputScale;
};

void runGeneral(const Tiles &tiles, const Share &share);
void runDualWave(const Tiles &tiles, const Share &share);

} // namespace flyc::flash
