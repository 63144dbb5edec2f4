// How the experts' weights of a mixture lie in memory:
//
//   shuffleWeights(interleaveGateUp(w1, gateUpOrder(target)))   // WeightLayout::Interleaved
#pragma once

#include "flyc/Target.h"
#include "flyc/kernels/Weights.h"

#pragma GCC visibility push(default)
namespace flyc {

/// The shapes are the same in each, so a caller has to say which it has.
enum class WeightLayout {
  /// Row-major, with all of W1's gate rows before its up rows.
  Canonical,
  /// That, after `shuffleWeights`, and block scales after `shuffleScales`.
  Shuffled,
  /// The same, but W1 and its block scales first go through `interleaveGateUp`.
  Interleaved,
};

/// The order that `interleaveGateUp` must give on this target, for weights of any type.
inline MxLayout gateUpOrder(const Target &target) {
  for (const MmaAtom &atom : target.mmaAtoms)
    if (atom.distScale)
      return mxLayoutFor(target.name);
  return MxLayout::Gfx950;
}

} // namespace flyc
#pragma GCC visibility pop
