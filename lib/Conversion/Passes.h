// The passes that take a checked fly.program to LLVM functions, in the order that they run. Each
// throws an OpError for what it cannot accept.
#pragma once

#include "Dialect/Fly/Passes.h"
#include "flyc/Plan.h"

namespace fly {

/// Checks that every copy is waited for, and rewrites those that cannot use DMA as a load now and a
/// store at the wait. It runs before `promoteVars`, and after `placeShared`.
void stageCopies(ProgramOp program);
/// Replaces tiles and views by what each thread does with its own registers.
void distribute(ProgramOp program);
/// Orders the instructions between `fly.hint interleave` and `done`.
void interleave(ProgramOp program);
/// Replaces the program by a function for each kernel, and returns how to launch them.
flyc::Plan outline(ProgramOp program);
/// Lowers the remaining `arith`, `math` and `scf` operations.
void convertToLlvm(ModuleOp module);

struct ProgramPass {
  const char *name;
  const char *summary;
  void (*run)(ProgramOp);
};
/// All that come before `outline`, in order.
ArrayRef<ProgramPass> programPasses();
/// Runs every pass. The dialects of `registerLoweredDialects` must be loaded.
flyc::Plan lowerToLlvm(ProgramOp program);
void registerLoweredDialects(DialectRegistry &registry);

/// The plan's name, target, dimensions and parameters.
flyc::Plan signatureOf(ProgramOp program);

} // namespace fly
