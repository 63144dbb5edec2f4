// Where a workgroup keeps its tiles. Each wave has whole rows of Q, S and O, so that the scores
// S = Q K^T become an operand of O += P V without leaving their registers.
#pragma once

#include "flyc/Builder.h"
#include "flyc/kernels/Attention.h"

namespace flyc::flash {

struct Tiles {
  /// Allocates the stages in the current kernel.
  Tiles(Kernel &k, const AttentionConfig &config);

  /// Start tile copies into a stage.
  void fetchKeys(int stage, const View &tile) const { fetch(keyStages[stage], tile); }
  void fetchValues(int stage, const View &tile) const { fetch(valueStages[stage], tile); }
  Value readKeys(int stage) const { return load(keyStages[stage], keys); }
  Value readValues(int stage) const { return load(valueStages[stage].transposed(), values); }
  /// Lets the copies that ran ahead of the last tile land.
  void drain() const;

  const AttentionConfig &p;
  /// What one copy moves of a tile of K or V.
  Shape slab;
  TiledMma mma;
  /// Of Q and K; of S and of P, the same registers as operand A; of V^T and O.
  Dist queries, keys, scores, weights, values, output;
  std::vector<View> keyStages, valueStages;

private:
  void fetch(const View &stage, const View &tile) const;
};

} // namespace flyc::flash
