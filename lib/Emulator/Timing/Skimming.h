// After its first trips, a matrix loop is skimmed: only its scalar instructions run, to count
// trips.
#pragma once

#include "Emulator/Timing/Code.h"

namespace flyc::emu::timing {

/// Whether no branch of the trip depends on an integer that the vector side works out in it.
/// Comparisons of floats do not count, since an estimate has no real data to compare.
bool isIndependentOfData(const Segment &trip);

} // namespace flyc::emu::timing
