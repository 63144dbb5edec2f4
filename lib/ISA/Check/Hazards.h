// The gaps that software must leave around matrix instructions, because hardware does not.
#pragma once

#include "ISA/Check/Function.h"

namespace flyc::isa {

/// gfx9 measures a gap in wait states: one an instruction, N + 1 for `s_nop N`. gfx12 counts only
/// the vector ALU's instructions, `v_nop` among them.
struct Hazard {
  unsigned gap = 0; ///< 0 if the pair is safe.
  Registers registers;
  bool isOverwrite = false; ///< The second writes `registers`, rather than reads them.
};

/// What `second` needs if it follows `first`.
Hazard hazardBetween(const Function &function, const Step &first, const Step &second);
/// No hazard that starts at `first` is longer.
unsigned longestHazardFrom(const Step &first, Arch arch);
/// What `step` adds to a gap that it stands in.
unsigned gapFilledBy(const Step &step, Arch arch);
/// Whether `step` counts as one in a gap that follows a matrix instruction, but takes longer.
bool stallsBehindMatrix(const Step &step);

} // namespace flyc::isa
