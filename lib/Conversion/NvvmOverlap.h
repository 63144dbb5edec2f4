// Lets each of a program's kernels start while the one before it drains, which NVIDIA calls a
// programmatic dependent launch. It reads its inputs at once, and waits before it touches anything
// else. The runtime launches a kernel in this way only if it has such a wait.
#pragma once

#include "Dialect/Fly/Fly.h"

namespace fly::nvvm {

void overlapLaunches(ProgramOp program);

} // namespace fly::nvvm
