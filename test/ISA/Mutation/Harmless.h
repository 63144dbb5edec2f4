// Arguments that a wait or a barrier can be removed from a kernel with no effect on its results.
#pragma once

#include "ISA/Check/Function.h"

namespace flyc::isa::test {

/// Without `wait`, some operations stay under way for longer. True if, on every path, none of them
/// meets an instruction that could tell before another wait covers it.
bool isCoveredByLaterWaits(const Function &function, const Step &wait);

/// True if the accesses to LDS that only `barrier` separates cannot conflict: on one side of it
/// there are none, or on both sides there are only reads.
bool separatesNoConflict(const Function &function, const Step &barrier);

} // namespace flyc::isa::test
