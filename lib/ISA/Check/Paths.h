// Tells the paths that can run from those that exist only in the graph.
//
// Dataflow takes every branch both ways. Hand-written code relies on more: a wave whose index is
// none of 0 to 3 does not exist, and a test that was true a moment ago still is. So each suspect
// that dataflow finds is put to a search that keeps track of the branches' conditions.
#pragma once

#include "ISA/Check/Conditions.h"

#include <functional>

namespace flyc::isa {

class PathFinder {
public:
  /// Carries a count along a path, over one step. Returning nothing ends the path there.
  using Advance = std::function<std::optional<unsigned>(const Step &, unsigned)>;

  PathFinder(const Function &function, const Bounds &bounds) : function(function), bounds(bounds) {}

  /// For each step, whether a path from just after `start` gets to it. The count starts at 0.
  std::vector<Feasible> explore(const Step &start, const Advance &advance);

private:
  /// What holds just after `start`, however control got there.
  Conditions conditionsAfter(const Step &start, Unknowns &unknowns);
  void findDominators();

  const Function &function;
  const Bounds &bounds;
  std::vector<std::vector<unsigned>> predecessors;
  std::vector<std::vector<unsigned>> dominators; ///< From the entry down to the block itself.
};

} // namespace flyc::isa
