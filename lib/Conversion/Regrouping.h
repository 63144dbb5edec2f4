// Copies through registers whose two sides keep different elements together, as when a matrix is
// transposed on its way to shared memory. Each thread takes small blocks, so that both its loads
// and its stores are wide, and reorders them among its own registers.
#pragma once

#include "Conversion/Geometry.h"

namespace fly {

/// The same elements in each thread, in the order of the source and of the destination.
struct Regrouping {
  Dist loaded;
  Dist stored;
};

/// None if plain runs serve as well, or if no blocks divide among the threads. `bytes` is the most
/// that one access may move.
std::optional<Regrouping> regroup(Emitter &emit, const Geometry &from, const Geometry &to,
                                  int bytes);

} // namespace fly
