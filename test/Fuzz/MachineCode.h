// The entry points that take machine code, to the checker or to the emulator.
#pragma once

#include "Fuzz/Readers.h"

namespace flyc::fuzz {

Seeds codeObjectSeeds();
/// Checks, counts and prints a code object, and looks up its source lines.
void inspectCodeObject(std::string_view input);
/// Loads a code object into the emulator, and launches its kernels.
void runCodeObject(std::string_view input);

/// These take a target and bare instructions, so that no change is spent on the file around them.
Seeds instructionSeeds();
void inspectInstructions(std::string_view input);
Seeds hostileKernelSeeds();
/// Runs them with registers full of addresses in, near and outside their buffers.
void runHostileKernel(std::string_view input);

} // namespace flyc::fuzz
