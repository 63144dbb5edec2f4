// Finds a register that is used while a load to it is still in flight.
#pragma once

#include "Emulator/Core/ResidentWave.h"

namespace flyc::emu {

/// Looks only at the step's decoded operands, before it runs. Throws a Fault.
void checkRegisterWaits(ResidentWave &wave, const Step &step);

} // namespace flyc::emu
