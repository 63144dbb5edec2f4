// A matrix instruction leaves each lane 8 bytes of a 16-bit row, and the next 8 in the lane 16 or
// 32 further on. If those two lanes swap every other run, each can store 16 bytes at a time.
#pragma once

#include "Conversion/Registers.h"
#include "Conversion/TileAccess.h"

namespace fly {

struct SwappedTile {
  TileAccess access;
  Registers values;
};

/// None unless the target has the swaps, and they make every access twice as wide. All lanes must
/// be active, and agree on the view.
std::optional<SwappedTile> swapIntoLongerRuns(const TileAccess &access, const Registers &values);

} // namespace fly
