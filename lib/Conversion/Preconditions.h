// What a launch must check before a program may run.
#pragma once

#include "Dialect/Fly/Facts.h"
#include "flyc/Plan.h"

namespace fly {

/// The program's own requirements, and those under which the host, which counts in signed 64 bits,
/// gets the same sizes as the kernels do.
std::vector<flyc::Precondition> preconditionsOf(ProgramOp program, Facts &facts);

} // namespace fly
