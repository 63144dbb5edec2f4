// The loops of a function.
#pragma once

#include "ISA/Check/Function.h"

namespace flyc::isa {

/// Steps in the order in which they run.
using Trace = std::vector<const Step *>;

struct Loop {
  unsigned header = 0;
  std::vector<unsigned> blocks; ///< Sorted.

  bool contains(unsigned block) const { return std::ranges::binary_search(blocks, block); }
};

/// By header. Hand-written code has loops with several entries, so these are nested cycles of the
/// graph, and not only the natural loops.
std::vector<Loop> findLoops(const Function &function);
/// Those of `loops` that hold none of the others.
std::vector<Loop> innermost(const Function &function, const std::vector<Loop> &loops);
/// The innermost of the loops with matrix instructions; failing those, the innermost loops.
std::vector<Loop> workLoops(const Function &function, const std::vector<Loop> &loops);

Trace bodyOf(const Function &function, const Loop &loop);
/// One trip: the way round with the most matrix instructions and then the fewest in all. So blocks
/// that a scalar branch can skip are left out. Blocks under a test of EXEC are taken to run.
Trace steadyPath(const Function &function, const Loop &loop);
unsigned countClass(const Trace &trace, InstructionClass kind);

/// Whether the loop serves one distinct value of a VGPR at a time.
bool isWaterfall(const Function &function, const Trace &body);

} // namespace flyc::isa
