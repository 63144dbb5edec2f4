// Loads that hand each lane a column of what a group of lanes read as rows.
#pragma once

#include "Emulator/Core/WaitQueues.h"

namespace flyc::emu {

enum class Transpose : uint8_t {
  None,
  /// gfx950's: the elements that 16 lanes read are joined, and lane p takes every 16th from p.
  Joined4,
  Joined6,
  Joined8,
  Joined16,
  /// gfx12's.
  Wmma4,
  Wmma6,
  Wmma8,
  WmmaLds8,
  Wmma16,
};

/// Rearranges the data that every lane of `load` has read.
void transposeLoadedData(const Wave &wave, InFlight &load, Transpose transpose);

} // namespace flyc::emu
