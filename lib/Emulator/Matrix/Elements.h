// The element formats that matrix instructions read, widened to float.
#pragma once

#include "Emulator/Core/Wave.h"

namespace flyc::emu {

enum class Element : uint8_t {
  F32,
  /// An f32 with all but ten bits of its fraction dropped.
  Xf32,
  F16,
  Bf16,
  E4m3,
  E5m2,
  E4m3Fnuz,
  E5m2Fnuz,
  E2m3,
  E3m2,
  E2m1,
  I8,
  U8,
  I4,
  U4,
};

unsigned bitsOf(Element element);

/// Widens the first `count` elements of every lane, from vector register `first` on. Element `j`
/// of lane `l` goes to `values[j * wave.size + l]`. `count` fills whole registers.
void unpackLanes(const Wave &wave, unsigned first, Element element, unsigned count, float *values);

} // namespace flyc::emu
