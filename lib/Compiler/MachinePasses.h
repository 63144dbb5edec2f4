// Our own passes over LLVM's machine code, which run once the order of instructions is final.
#pragma once

namespace llvm {
class Pass;
} // namespace llvm

namespace flyc {

/// Gives each wait for a copy (Conversion/Markers.h) the largest count that is safe on every path.
llvm::Pass *createCountWaitsPass();

} // namespace flyc
