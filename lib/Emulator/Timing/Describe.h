// What an instruction occupies, and for how long, from its mnemonic alone.
#pragma once

#include "Emulator/Timing/Code.h"

namespace flyc::emu::timing {

/// A wave issues at most one instruction in this many cycles.
constexpr unsigned issueCycles(Arch arch) { return isa::isGfx9(arch) ? 4 : 1; }

Site describe(const Step &step);

} // namespace flyc::emu::timing
