// Mends the matrix hazards that LLVM's own recogniser misses.
//
// LLVM 22 overlooks the results of v_dual_* after a WMMA, and where branches join it measures the
// gap along the first path that it meets, not the shortest.
#pragma once

#include "ISA/Arch.h"

#include <string>

namespace flyc::isa {

/// `assembly`, as LLVM printed it, with nops wherever `check` would report missing-wait-states.
/// Inline assembly is the author's, so a hazard that starts or ends in it is left to be reported.
std::string padHazards(std::string_view assembly, Arch arch, unsigned waveSize = 0);

} // namespace flyc::isa
