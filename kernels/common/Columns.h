// Regroups a matrix's columns without moving any data: the same registers, under other coordinates.
#pragma once

#include "flyc/Value.h"

namespace flyc {

/// [rows, columns] as [rows, columns / run, run].
Dist inRunsOfColumns(const Dist &dist, int64_t run);
/// A distribution of rank 3 whose last axis has extent 1, without that axis.
Dist withoutLastAxis(const Dist &dist);

/// The even (0) or the odd (1) runs of columns, side by side. A thread must hold both of a pair.
Value alternateColumns(const Value &tile, int64_t run, int which);

} // namespace flyc
