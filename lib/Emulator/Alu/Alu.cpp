// Gathers the arithmetic instructions.
#include "Emulator/Core/InstructionSet.h"

namespace flyc::emu {

void addAluInstructions(InstructionSet &) {}

} // namespace flyc::emu
