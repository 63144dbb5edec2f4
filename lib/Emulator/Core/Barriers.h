// Workgroup, named and cluster barriers, whole or split into a signal and a wait.
#pragma once

#include "Emulator/Core/InstructionSet.h"
#include "Emulator/Core/ResidentWave.h"

namespace flyc::emu {

void addBarrierInstructions(InstructionSet &set);

/// Stops the barriers from expecting a wave that has ended.
void leaveBarriers(ResidentWave &wave);

} // namespace flyc::emu
