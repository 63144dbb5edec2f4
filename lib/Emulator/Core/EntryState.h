// What a kernel finds in memory when it starts.
#pragma once

#include "Emulator/Core/Grid.h"

namespace flyc::emu {

/// Fills `grid.constants`: the dispatch packet, and the explicit and hidden arguments.
void writeConstants(Grid &grid);

} // namespace flyc::emu
