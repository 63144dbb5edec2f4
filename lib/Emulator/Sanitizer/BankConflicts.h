// Counts the cycles that LDS bank conflicts add to an instruction.
#pragma once

#include "Emulator/Memory/Access.h"

namespace flyc::emu {

struct LdsCycles {
  unsigned phases = 0;
  unsigned conflicts = 0;
};

LdsCycles ldsCyclesOf(const Wave &wave, const LaneAccess &access, bool isWrite);

/// Adds the conflicts to the cluster's statistics, under the current instruction.
void countBankConflicts(ResidentWave &wave, const LaneAccess &access, bool isWrite);

} // namespace flyc::emu
