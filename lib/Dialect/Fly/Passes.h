// The passes that work within the fly dialect. Each throws an OpError for what it cannot accept.
#pragma once

#include "Dialect/Fly/Fly.h"

namespace fly {

/// The target that the program names.
const Target &targetOf(ProgramOp program);

/// Refuses what the target lacks, and tiles that do not fit the workgroup.
void checkTarget(ProgramOp program);
/// Turns variables into the values that branches and loops carry.
void promoteVars(ProgramOp program);
/// Gives each allocation of shared memory its offset, and checks the total.
void placeShared(ProgramOp program);

/// Erases the operations whose results nothing needs.
void eraseDeadCode(Operation *root);
/// A copy of a loop or branch that takes over its regions, but has other operands and results.
/// The original stays, empty, for the caller to erase.
Operation *rebuild(Operation *op, ValueRange operands, TypeRange results);

} // namespace fly
