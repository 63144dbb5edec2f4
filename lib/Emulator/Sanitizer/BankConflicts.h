// Counts the cycles that LDS bank conflicts add to an instruction.
#pragma once

#include "Emulator/Memory/Access.h"

namespace flyc::emu {

/// Adds them to the cluster's statistics, under the current instruction.
void countBankConflicts(ResidentWave &wave, const LaneAccess &access, bool isWrite);

} // namespace flyc::emu
