// Fits the tiles of a fly.mma to its instruction: which registers feed each repeat of it.
#pragma once

#include "Dialect/Fly/Fly.h"

namespace fly {

struct MmaSteps {
  struct Input {
    /// The first of the fragment's registers in its tile.
    int fragment = 0;
    /// The first of its scales in their tile, and the half of the wave that holds them.
    int scale = 0;
    int scaleHalf = 0;
  };
  struct Step {
    Input a;
    Input b;
    int accumulator = 0;
  };

  const MmaAtom *atom = nullptr;
  /// Whether the instruction computes the transpose, taking B first, so that a lane's results run
  /// along a row of C.
  bool isTransposed = false;
  /// K is outermost, so that neighbours use different accumulators.
  std::vector<Step> steps;
};

/// Throws an OpError that says what does not fit.
MmaSteps planMma(MmaOp op);

/// The instruction of a fly.matrix, or null.
const MmaAtom *atomOf(MatrixOp op);

} // namespace fly
